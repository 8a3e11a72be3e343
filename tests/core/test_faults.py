"""Seeded faults, each followed by a resumed run. BENCH_FAULTS=200 runs that many; BENCH_FAULTS=37:38 repeats one."""

import contextlib
import hashlib
import json
import os
import random
import shutil
import signal
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from bench.core.results import EDITED, read_results
from tests.core.lab import HANG_SECONDS, ended, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets the limits of other processes")

# The exit statuses that each fault may cause.
KINDS = {
    "kill_parent": {0, -9},
    "kill_worker": {0, 1},
    "fill_disk": {0, 1, 2},
    "corrupt": {0},
    "twins": {0},
    "download": {1, -9},
    "exhaust_memory": {0, 1, 2},
    "interrupt": {0, 130, -2},
    "corrupt_live": {0, 1, 2},
}
QUICK = 7
ROWS = "".join(f"{number % 17 / 10 - 0.3:.2f}\n" for number in range(3000)).encode()
DATASETS = """
    import numpy as np
    import bench

    PINNED = bench.DataFile("toy/pinned.txt", "{sha256}", "{url}/pinned.txt")
    LOOSE = bench.DataFile("toy/loose.txt", "", "{url}/loose.txt")

    @bench.declare(files=[PINNED, LOOSE])
    def public():
        return np.concatenate([np.loadtxt(PINNED.fetch()), np.loadtxt(LOOSE.fetch())])
"""
OPTIONS = ["--only", "dataset=public", "--seeds"]


class Mirror(ThreadingHTTPServer):
    """`cuts` gives, for a path, after how many bytes its next download ends, and what happens then."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Download)
        self.cuts = {}


class Download(BaseHTTPRequestHandler):
    def do_GET(self):
        length, then = self.server.cuts.pop(self.path, (len(ROWS), lambda: None))
        with contextlib.suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Length", len(ROWS))
            self.end_headers()
            self.wfile.write(ROWS[:length])
        then()

    def log_message(self, *_):
        pass


class Trial:
    """Holds an undisturbed run, and an older board that each faulty run is to replace."""

    def __init__(self, lab, mirror):
        from tests.core import saboteur

        self.lab, self.mirror, self.damage = lab, mirror, saboteur.damage
        self.kept = lab.folder / "kept"
        shutil.copy(saboteur.__file__, lab.write("saboteur/sitecustomize.py", ""))
        lab.env |= {"PYTHONPATH": f"{lab.folder / 'saboteur'}{os.pathsep}{lab.site}", "PYTHONDONTWRITEBYTECODE": ""}
        lab.run("toy", *OPTIONS, 1)
        shutil.copytree(lab.out, self.kept / "out")
        shutil.copytree(lab.cache, self.kept / "cache")
        self.older = self.numbers()
        assert self.finish(self.start("", sys.maxsize))[0] == 0
        self.moments = (lab.folder / "tally").read_text()
        self.wanted, self.rows = self.numbers(), lab.rows()

    def numbers(self):
        return {
            path.name: path.read_bytes() for path in [self.lab.out / "results.csv", *self.lab.out.glob("*/*.jsonl")]
        }

    def start(self, kind, moment, delay=0, seed=0, jobs=1):
        lab = self.lab
        fault = {"folder": str(lab.folder), "kind": kind, "moment": moment, "delay": delay, "seed": seed}
        lab.env["FAULT"] = json.dumps(fault)
        command = ["-m", "bench", "run", "--suite", "toy", "--jobs", jobs, "--out", lab.out, *OPTIONS, 3]
        return lab.start(*command, start_new_session=True)

    def finish(self, process):
        try:
            _, errors = process.communicate(timeout=HANG_SECONDS)
            assert eventually(lambda: not session(process.pid)), "a process was left behind"
        finally:
            if session(process.pid):
                os.killpg(process.pid, signal.SIGKILL)
        return process.returncode, errors

    def disturb(self, kind, seed):
        """Returns the exit status and error output of each run, and whether the fault struck before they ended."""
        lab, rng = self.lab, random.Random(seed)
        for name in ("out", "cache", "struck"):
            shutil.rmtree(lab.folder / name, ignore_errors=True)
        for name in ("out", "cache"):
            shutil.copytree(self.kept / name, lab.folder / name)
        (lab.folder / "tally").write_text("")
        jobs = rng.choice([1, 1, 2])
        if kind == "corrupt":
            files = sorted(path for path in lab.cache.rglob("*") if path.is_file())
            for path in rng.sample(files, rng.randint(1, len(files))):
                self.damage(path, rng)
        if kind in ("twins", "download"):
            shutil.rmtree(lab.cache / "data")
        if kind == "download":
            then = rng.choice([lambda: None, lambda: runs[0].kill()])
            self.mirror.cuts[rng.choice(["/pinned.txt", "/loose.txt"])] = rng.randrange(len(ROWS)), then
        if kind in ("corrupt", "twins", "download"):
            runs = [self.start("", sys.maxsize, jobs=jobs) for _ in range(1 + (kind == "twins"))]
            return [self.finish(run) for run in runs], not self.mirror.cuts
        run = self.start(kind, self.moment(kind, rng), rng.choice([0, 0, rng.uniform(0, 0.02)]), seed, jobs)
        return [self.finish(run)], (lab.folder / "struck").exists()

    def moment(self, kind, rng):
        if kind == "exhaust_memory":
            return rng.randint(1, self.moments.count("w"))
        first, last = self.moments.index("w"), self.moments.rindex("w")
        if kind == "kill_worker":
            return rng.randint(first + 1, last)
        # The board is written in the last few steps, which get a third of the faults.
        return rng.randint(len(self.moments) - 25 if rng.random() < 1 / 3 else 1, len(self.moments))

    def check_board(self):
        """Old, new or absent, but never a part or a mix; and no number differs from the undisturbed run's."""
        out = self.lab.out
        if (out / "README.md").exists():
            assert self.lab.page.endswith("\n")
            assert (out / "results.csv").exists()
        if (out / "results.csv").exists():
            assert EDITED not in read_results(out).run["departures"]
            assert all(row in self.rows for row in self.lab.rows(status="ok"))
            if (out / "README.md").exists():
                assert ("--seeds 1" in self.lab.page) == (self.numbers() == self.older)


def session(leader):
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            found += [pid] if os.getsid(pid) == leader and not ended(pid) else []
    return found


@pytest.fixture
def trial(lab, monkeypatch):
    for name, value in {"BENCH_OFFLINE": "0", "no_proxy": "127.0.0.1"}.items():
        lab.env[name] = value
        monkeypatch.setenv(name, value)
    with Mirror() as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{mirror.server_port}"
        lab.install("far", DATASETS.format(sha256=hashlib.sha256(ROWS).hexdigest(), url=url), dataset=["public"])
        yield Trial(lab, mirror)
        mirror.shutdown()


def test_after_any_fault_a_resumed_run_gives_the_same_bytes(lab, trial):
    seen, problems = Counter(), []
    for seed in range(*map(int, os.environ.get("BENCH_FAULTS", str(QUICK)).split(":"))):
        kind = list(KINDS)[seed % len(KINDS)]
        try:
            ends, struck = trial.disturb(kind, seed)
            seen[kind, struck, ends[0][0]] += 1
            for status, errors in ends:
                # Python itself speaks up when a worker dies for want of memory.
                assert "Traceback (most recent" not in errors or kind == "exhaust_memory", errors
                assert f"{os.sep}cli{os.sep}" not in errors, errors
                assert status in KINDS[kind], errors
                assert status != 0 or trial.numbers() == trial.wanted
            if kind in ("kill_worker", "exhaust_memory") and ends[0][0] == 1:
                assert len({row["reason"] for row in lab.rows(status="failed")}) == 1, "it cost more than one task"
            trial.check_board()
            lab.run("toy", *OPTIONS, 3)
            assert trial.numbers() == trial.wanted
            assert {path.name for path in lab.out.iterdir()} == {path.name for path in (trial.kept / "out").iterdir()}
        except Exception as error:
            problems.append(f"fault {seed} ({kind}): {type(error).__name__}: {error}")
    print(
        *(f"{kind}, struck {struck}, exit {status}: {n}" for (kind, struck, status), n in sorted(seen.items())),
        sep="\n",
    )
    assert not problems, "\n".join(problems)
    assert any(struck for _, struck, _ in seen)
