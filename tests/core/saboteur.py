"""Loaded as `sitecustomize` by every process of a run, which it harms once.

The processes count their file operations together, and the fault strikes at a chosen count. So a seed picks
among all the moments at which the disk can differ, whatever the machine's speed.
"""

import contextlib
import json
import os
import random
import resource
import signal
import sys
import threading

_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir")
_ballast = []


def damage(path, rng):
    """What a power cut, a bad disk or a careless hand leaves of a file."""
    with open(path, "rb") as file:
        content = bytearray(file.read())
    at = rng.randrange(len(content) or 1)
    ways = [
        content[:at],
        content[:at] + bytes([byte ^ 1 << rng.randrange(8) for byte in content[at : at + 1]]) + content[at + 1 :],
        bytes(len(content)),
        content + rng.randbytes(3),
        b"",
        None,
    ]
    if (damaged := rng.choice(ways)) is None:
        os.remove(path)
    else:
        with open(path, "wb") as file:
            file.write(damaged)


def _family():
    """The run's main process, which leads its session, and its workers."""
    import psutil

    main = psutil.Process(os.getsid(0))
    return main, [child for child in main.children() if "--process-name" in child.cmdline()]


def kill_parent(rng):
    os.kill(os.getsid(0), signal.SIGKILL)


def kill_worker(rng):
    if workers := _family()[1]:
        rng.choice(workers).kill()


def interrupt(rng):
    os.killpg(0, signal.SIGINT)


def fill_disk(rng):
    """No file of these processes can grow past a few bytes from now on."""
    main, workers = _family()
    size = rng.choice([64, 300, 1000, 3000])
    for process in (main, *workers):
        process.rlimit(resource.RLIMIT_FSIZE, (size, size))


def corrupt_live(rng):
    files = sorted(f"{folder}/{name}" for folder, _, names in os.walk(os.environ["BENCH_CACHE"]) for name in names)
    for path in rng.sample(files, len(files) // 3):
        if not path.endswith(".partial"):
            with contextlib.suppress(OSError):
                damage(path, rng)


def exhaust_memory(rng):
    """Under a limit of this worker's own, so that the machine never runs short."""
    import psutil

    limit = psutil.Process().memory_info().vms + 16_000_000
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    for size in (1_000_000, 10_000, 600, 100)[: rng.randint(2, 4)]:
        with contextlib.suppress(MemoryError):
            while True:
                _ballast.append(bytearray(size))


def _arm(folder, kind, moment, delay, seed):
    tally = os.open(f"{folder}/tally", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    done = False

    def strike():
        os.mkdir(f"{folder}/struck")
        globals()[kind](random.Random(seed))

    def count(event, arguments):
        nonlocal done
        if done or event not in _EVENTS or not str(arguments[0]).startswith((f"{folder}/cache", f"{folder}/out")):
            return
        if kind == "exhaust_memory" and os.getpid() == os.getsid(0):
            return
        with contextlib.suppress(OSError):
            os.write(tally, b"m" if os.getpid() == os.getsid(0) else b"w")
        if (reached := os.lseek(tally, 0, os.SEEK_CUR)) >= moment:
            done = True
            if reached == moment:
                threading.Timer(delay, strike).start() if delay else strike()

    sys.addaudithook(count)


if __name__ == "sitecustomize":
    _arm(**json.loads(os.environ["FAULT"]))
