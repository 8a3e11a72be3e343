"""A real Dask scheduler and workers on loopback, each with folders of its own."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys

from tests.core.lab import eventually

# Every Python process of the cluster loads this first. It stops and notes what the tests must never do.
_FENCE = """
import os, sys

def fence(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        outside = arguments[1][0] not in ("127.0.0.1", "::1")
    else:
        outside = event == "open" and str(arguments[0]).startswith(os.environ.get("FOREIGN_DISK", "\\0"))
    if outside:
        with open(os.environ["BREACHES"], "a") as file:
            print(event, arguments, file=file)
        raise PermissionError(event)

sys.addaudithook(fence)
"""
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.breaches = folder / "breaches"
        self.processes = []
        (folder / "sitecustomize.py").write_text(_FENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            self.kill(process)
        assert not self.breaches.exists(), self.breaches.read_text()

    def fenced(self, site):
        path = f"{self.folder}{os.pathsep}{site}"
        return {"PYTHONPATH": path, "BREACHES": str(self.breaches), "PYTHONDONTWRITEBYTECODE": ""}

    def scheduler(self, *options):
        """Returns its address. It has no plugin on its path."""
        contact = self.folder / "scheduler" / "contact.json"
        self._start("scheduler", "scheduler", ["--port", "0", "--scheduler-file", contact, *options], {})
        assert eventually(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        return json.loads(contact.read_text())["address"]

    def install(self, name, lab):
        """A copy of the lab's packages for the worker of that name."""
        return shutil.copytree(lab.site, self.folder / name / "site-packages", dirs_exist_ok=True)

    def worker(self, name, lab, address, *options, **environment):
        """It may not open anything in the lab's folder."""
        home = self.folder / name
        environment = {"FOREIGN_DISK": f"{lab.folder}{os.sep}", "BENCH_CACHE": str(home / "cache")} | environment
        return self._start(name, "worker", [address, "--local-directory", home / "scratch", *options], environment)

    def kill(self, process):
        with contextlib.suppress(ProcessLookupError):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stations(self):
        return list(self.folder.glob("*/scratch/*/*/bench-*"))

    def _start(self, name, role, options, environment):
        home = self.folder / name
        home.mkdir(exist_ok=True)
        environment = self.fenced(home / "site-packages") | {"DASK_TEMPORARY_DIRECTORY": str(home)} | environment
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", role, *_LOOPBACK, *map(str, options)],
                cwd=home,
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process
