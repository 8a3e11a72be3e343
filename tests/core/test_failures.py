"""A plugin that misbehaves costs only its own cells, and an interrupted run loses nothing."""

import os
import signal

import psutil
import pytest

from tests.core.lab import HANG_SECONDS, ended, eventually

MISBEHAVING = """
    import ctypes, os, signal, sys
    import numpy as np
    import bench

    def raises(margins):
        raise KeyError(object())

    def exits(margins):
        sys.exit(0)

    def quits(margins):
        os._exit(3)

    def killed(margins):
        os.kill(os.getpid(), signal.SIGKILL)

    def short(margins):
        return margins[1:]

    def mutates(margins):
        margins += 1
        return margins

    @bench.metric(on="model", better="higher")
    def nan(margins):
        return float("nan")

    @bench.metric(on="model", better="higher")
    def vector(margins):
        return margins

    @bench.metric(on="model", better="higher", range=(0, 1))
    def outside(margins):
        return 7

    @bench.metric(on="model", better="higher")
    def scribbles(margins):
        margins[:] = -1
        return 0

    @bench.metric(on="model", better="higher", also={"other": bench.Measure("lower")})
    def partial(margins):
        return 0

    @bench.metric(on="modle", better="higher")
    def lost(margins):
        return 0

    def undirected(margins):
        return 0
"""
STUCK = """
    import os, pathlib, subprocess, sys, time

    def stuck(margins):
        if os.path.exists("trap"):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            pathlib.Path("pids.partial").write_text(f"{os.getpid()} {child.pid}")
            os.rename("pids.partial", "pids")
            time.sleep(600)
        return margins
"""
ACCURACY = 'seeds = 1\naxes = {defense = ["none", "shift"], metric = "accuracy"}'
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@posix_only
def test_each_bad_defense_fails_alone_and_only_failures_are_tried_again(lab):
    reasons = {
        "raises": "KeyError: <object object>",
        "exits": "SystemExit: 0",
        "quits": "its worker died with EXIT(3)",
        "killed": "its worker died with SIGKILL(-9)",
        "short": "it returned the shape (199,) for (200,)",
        "mutates": "it changed its input (margins) in place; work on a copy",
    }
    lab.install("bad", MISBEHAVING, defense=list(reasons))
    result = lab.run(lab.suite(ACCURACY), status=1)
    assert lab.statuses("defense") == {"none": {"ok"}, "shift": {"ok"}} | {name: {"failed"} for name in reasons}
    for name, reason in reasons.items():
        (row,) = lab.rows(defense=name)
        assert (row["value"], row["reason"]) == ("", f"model 'plain', defense {name!r}: {reason}")
        assert f"failed: {row['reason']}" in result.stderr
        assert any(line.startswith(f"| {name} ") and "failed" in line for line in lab.page.splitlines())
    assert "raise KeyError(object())" in (lab.out / "artifacts" / "failures.txt").read_text()
    assert "train: 2 cached, 6 to compute" in lab.run(lab.suite(ACCURACY), "--dry-run").stdout


def test_each_bad_metric_fails_alone(lab):
    reasons = {
        "nan": "nan is NaN",
        "vector": "must be one number, not an array of shape (200,)",
        "outside": "7, outside its declared range [0, 1]",
        "partial": "gave no score for other",
        "lost": "unknown subject 'modle'; did you mean 'model'?",
        "undirected": "must declare its subject and direction",
    }
    lab.install("bad", MISBEHAVING, metric=[*reasons, "scribbles"])
    lab.run(lab.suite(ACCURACY), "--only", f"metric=scribbles,accuracy,{','.join(reasons)}", status=1)
    for name, reason in reasons.items():
        assert {(row["status"], reason in row["reason"]) for row in lab.rows(metric=name)} == {("failed", True)}
    assert all(float(row["value"]) > 0.5 for row in lab.rows(metric="accuracy"))


def test_a_failed_seed_leaves_no_mean_and_256_failures_are_still_a_failure(lab):
    source = """
        def flaky(margins):
            assert margins[0] > 0.3
            return margins

        def broken(margins):
            raise ValueError
    """
    lab.install("bad", source, defense=["flaky", "broken"])
    lab.run(lab.suite(ACCURACY), "--only", "defense=flaky", "--seeds", 12, status=1)
    failed = len(lab.rows(status="failed"))
    assert 0 < failed < 12
    assert f"failed in {failed} of 12 seeds |" in lab.page
    lab.run(lab.suite(ACCURACY), "--only", "defense=broken", "--seeds", 256, status=1)
    assert len(lab.rows(status="failed")) == 256


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_deadline_kills_the_task_and_what_it_started(lab, jobs):
    lab.install("slow", STUCK, defense=["stuck"])
    lab.write("trap", "")
    lab.run(lab.suite(ACCURACY), "--only", "defense=stuck,shift", "--timeout", 2, "--jobs", jobs, status=1)
    assert lab.statuses("defense") == {"none": {"ok"}, "stuck": {"timeout"}, "shift": {"ok"}}
    assert [(row["value"], row["reason"]) for row in lab.rows(defense="stuck")] == [
        ("", "model 'plain', defense 'stuck': stopped after 2 s")
    ]
    assert eventually(lambda: all(ended(int(pid)) for pid in (lab.folder / "pids").read_text().split()))


@posix_only
@pytest.mark.parametrize("how", ["ctrl-c", "kill-9"])
def test_an_interrupted_run_leaves_no_process_and_resumes(lab, how):
    lab.install("slow", STUCK, defense=["stuck"])
    suite = lab.suite(ACCURACY)
    trap = lab.write("trap", "")
    with lab.start("-m", "bench", "run", "--suite", suite, "--jobs", 1, start_new_session=True) as process:
        try:
            assert eventually((lab.folder / "pids").exists)
            family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
            os.killpg(process.pid, signal.SIGINT) if how == "ctrl-c" else process.kill()
            _, errors = process.communicate(timeout=HANG_SECONDS)
        finally:
            process.kill()
    assert process.returncode == (130 if how == "ctrl-c" else -9)
    assert "Traceback" not in errors
    assert eventually(lambda: all(map(ended, family)))
    assert not (lab.folder / "leaderboards").exists()

    trap.unlink()
    lab.run(suite)
    assert lab.facts["cells"] == {"computed": 1, "reused": 2}
    resumed = lab.csv
    lab.run(suite, "--fresh")
    assert lab.csv == resumed


@pytest.mark.parametrize(("setting", "threads"), [("", 1), ("2", 2)])
def test_threads_are_capped_unless_the_user_sets_them(lab, monkeypatch, setting, threads):
    source = """
        import bench, numpy, threadpoolctl

        @bench.metric(on="model", better="neither")
        def threads(margins):
            return max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
    """
    lab.install("probe", source, metric=["threads"])
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    lab.run(lab.suite(ACCURACY))
    assert max(float(row["value"]) for row in lab.rows(metric="threads")) <= threads
    assert lab.facts["hardware"]["threads"] == threads


def test_a_confidential_domain_keeps_data_out_of_every_output(lab):
    domain = lab.site / "toylab" / "domain.py"
    domain.write_text(domain.read_text().replace("    describe=", "    confidential=True,\n    describe="))
    source = """
        def leaks(margins):
            patient = "-".join(["Jane", "Doe"])
            print(patient)
            raise ValueError(patient)
    """
    lab.install("bad", source, defense=["leaks"])
    done = lab.python("-m", "bench", "run", "--suite", lab.suite(ACCURACY), "--jobs", 1, "--out", lab.out, status=1)
    written = "".join(path.read_text("utf-8") for path in lab.out.rglob("*.*"))
    assert "ValueError" in done.stderr
    assert "Jane-Doe" not in done.stdout + done.stderr + written
