"""The CPU time and peak memory of some work, as Linux reports them."""

import re
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")


@contextmanager
def measured(figures, label):
    """Prints and notes the block's seconds, and the most gigabytes that the whole process held during it."""
    Path("/proc/self/clear_refs").write_text("5")
    started = time.process_time()
    yield
    seconds = time.process_time() - started
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
    figures[label] = seconds, peak
    print(f"{label:45} {seconds:7.2f} s {peak:6.2f} GB", flush=True)
