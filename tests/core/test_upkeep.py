"""`--dry-run` says why a task is not in the store, and `bench cache` shows and prunes it."""

import json
import os
import time

import pytest

SUITE = """
    seeds = 2
    axes = {defense = ["none", "tuned"], metric = "accuracy"}
"""
TUNED = """
    from pathlib import Path
    import bench, helper
    from .util import AMOUNT

    @bench.declare(files=[Path(__file__).with_name("weights.txt")])
    def tuned(margins, scale=1.0):
        assert scale
        return margins + AMOUNT
"""


@pytest.fixture
def suite(lab):
    lab.install("mine", TUNED, defense=["tuned"])
    lab.install("helper", "")
    lab.write("site-packages/mine/util.py", "AMOUNT = 9")
    lab.write("site-packages/mine/weights.txt", "1")
    return lab.suite(SUITE)


def causes(lab, suite, *arguments):
    listed = lab.run(suite, "--dry-run", *arguments).stdout.partition("by cause:\n")[2]
    return [" ".join(line.split()) for line in listed.splitlines()]


def shown(lab):
    return json.loads(lab.bench("cache", "show", "--json").stdout)


def test_a_dry_run_names_the_change_that_made_tasks_stale(lab, suite, monkeypatch):
    assert causes(lab, suite) == ["9 new: no run in this domain has used this cache"]
    lab.run(suite)
    assert causes(lab, suite) == []
    assert causes(lab, suite, "--fresh") == ["9 --fresh"]
    assert causes(lab, suite, "--set", "tuned.scale=2") == ["4 stale: tuned.scale went from 1.0 to 2.0"]
    assert causes(lab, suite, "--set", "points=5") == ["8 stale: points went from 200 to 5"]
    assert causes(lab, suite, "--seeds", 3) == ["4 new: seed 2"]
    assert causes(lab, suite, "--only", "defense=shift") == ["4 new: defense 'shift'"]
    with monkeypatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "2")
        assert causes(lab, suite) == ["9 stale: threads went from 1 to 2"]

    lab.write("site-packages/mine/util.py", "AMOUNT = -90")
    assert causes(lab, suite) == ["4 stale: module mine.util changed"]
    # A narrower run in between does not hide why the rest is stale.
    lab.run(suite, "--seeds", 1)
    assert causes(lab, suite) == ["2 stale: module mine.util changed"]
    lab.write("site-packages/mine/util.py", "AMOUNT = 9")
    lab.run(suite)
    lab.write("site-packages/mine/weights.txt", "2")
    (lab.site / "helper-1.0.dist-info").rename(lab.folder / "uninstalled")
    lab.register("helper", {}, version="2.0")
    assert causes(lab, suite) == ["4 stale: file mine/weights.txt changed, helper went from 1.0 to 2.0"]


def test_a_dry_run_tells_failed_and_blocked_cells_from_stale_ones(lab, suite):
    lab.run(suite, "--set", "tuned.scale=0", status=1)
    assert causes(lab, suite, "--set", "tuned.scale=0")[0].startswith("4 missing: an earlier run failed")
    (lab.site / "mine" / "weights.txt").unlink()
    assert "2  unavailable: defense 'tuned'" in lab.run(suite, "--dry-run").stdout


def test_prune_removes_replaced_and_old_results_and_keeps_the_rest(lab, suite):
    assert "Store: 0 files" in lab.bench("cache").stdout
    lab.run(suite)
    lab.run("toy", "--size", "smoke", "--only", "defense=shift")
    assert {one["suite"]: one["tasks"] for one in shown(lab)["suites"]} == {"mine (default)": 9, "toy (smoke)": 9}
    assert shown(lab)["prunable"]["files"] == 0

    lab.write("site-packages/mine/util.py", "AMOUNT = -90")
    lab.run(suite)
    before = shown(lab)["store"]["files"]
    # The old code's four tasks, and its plan's journal.
    assert lab.bench("cache", "prune", "--dry-run").stdout.startswith("Would remove 5 files")
    assert shown(lab)["store"]["files"] == before
    lab.bench("cache", "prune")
    assert shown(lab)["store"]["files"] == before - 5

    download = lab.write("cache/data/graph.npz", "kept")
    long_ago = time.time() - 40 * 86_400
    for path in lab.cache.rglob("*"):
        os.utime(path, (long_ago, long_ago))
    lab.run(suite)
    lab.bench("cache", "prune")
    assert [(one["suite"], one["tasks"]) for one in shown(lab)["suites"]] == [("mine (default)", 9)]
    assert causes(lab, suite) == []

    assert "from 0 up" in lab.bench("cache", "prune", "--older-than", -1, status=2).stderr
    own = [
        lab.write(f"cache/tasks/{name}", "mine") for name in ("todo.txt", "01/notes", "runs/a.json", "functions/f.py")
    ]
    lab.bench("cache", "prune", "--all")
    assert {path for path in (lab.cache / "tasks").rglob("*") if path.is_file()} == set(own)
    assert (shown(lab)["store"]["files"], download.read_text()) == (0, "kept")


def test_a_damaged_journal_costs_only_the_explanation(lab, suite):
    lab.run(suite)
    for path in lab.cache.glob("tasks/runs/*"):
        path.write_text("[1, 2")
    assert causes(lab, suite, "--seeds", 3)[0].startswith("4 new")
    assert shown(lab)["suites"] == []
