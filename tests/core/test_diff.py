"""`bench diff`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bench
from bench.core.diff.noise import Pair, movements
from bench.core.results import read_results
from bench.core.verdict import seal

BOARDS = Path(__file__).parents[2] / "leaderboards"


def alarms(old, new, metrics=1, units=0):
    pairs = [Pair(f"m{at % metrics}", *sides, units) for at, sides in enumerate(zip(old, new, strict=True))]
    return [at for at, moved in enumerate(movements(pairs)) if moved and moved.real]


def rewrite(source, target, change):
    """The run, as if it had given `change(record)`."""
    results = read_results(source)
    results.records = [r._replace(value=change(r)) if r.value is not None else r for r in results.records]
    for name, content in seal(results).files().items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
    return target


def verdicts(old, new, *columns):
    table = bench.diff(old, new).frame()
    return set(table[table.verdict != "unchanged"][[*columns, "verdict"]].itertuples(index=False, name=None))


@pytest.fixture
def old(lab):
    lab.run("toy")
    return shutil.copytree(lab.out, lab.folder / "old")


@pytest.mark.parametrize(("seeds", "cells", "metrics"), [(2, 12, 12), (3, 20, 2), (5, 1, 1), (30, 20, 1)])
def test_runs_that_differ_by_noise_alone_seldom_raise_an_alarm(seeds, cells, metrics):
    rng = np.random.default_rng(seeds)
    runs = 0.5 + rng.lognormal(-3.5, 0.5, (cells, 1)) * rng.normal(size=(300, 2, cells, seeds))
    raised = sum(bool(alarms(*two, metrics)) for two in runs)
    assert raised <= stats.binom.ppf(0.99, len(runs), 0.05)


def test_a_small_steady_shift_has_scipys_p_value():
    before = np.array([0.5, 0.7, 0.6, 0.9, 0.4])
    after = before - [0.011, 0.012, 0.008, 0.01, 0.013]
    (moved,) = movements([Pair("m", before, after, 0)])
    assert moved.real
    assert moved.p == pytest.approx(2 * stats.ttest_rel(before, after).pvalue)


def test_a_collapse_is_found_among_many_noisy_cells_with_three_seeds():
    before, after = np.random.default_rng(0).normal(0.8, 0.01, (2, 500, 3))
    after[7] = [0.3, 0.33, 0.27]
    assert stats.ttest_rel(before[7], after[7]).pvalue > 0.05 / 500
    assert alarms(before, after, metrics=5) == [7]


def test_one_tipped_tie_is_rounding_only_among_many_units():
    before = np.array([[0.8, 0.6, 0.8, 0.7, 0.9] * 2])
    assert alarms(before, before - 0.01, units=100) == []
    assert alarms(before, before - 0.02, units=100) == [0]
    assert alarms(before, before - 0.1, units=10) == [0]


def test_a_single_value_is_held_against_a_margin():
    assert alarms(np.array([[0.9], [0.9]]), np.array([[0.88], [0.8]])) == [1]


def test_another_processors_rounding_is_no_change(lab, old):
    new = rewrite(old, lab.folder / "new", lambda record: record.value * (1 - 3e-6))
    assert lab.bench("diff", old, new).stdout.endswith("Cells: 18 unchanged.\n\nNo regression.\n")
    assert "worse" in lab.bench("diff", old, new, "--tolerance", 0, status=1).stdout
    assert "tolerance must lie between" in lab.bench("diff", old, new, "--tolerance", -1, status=2).stderr


def test_a_weaker_defense_is_a_regression_and_a_stronger_one_is_not(lab, old):
    lab.run("toy", "--set", "shift.by=0")
    page = lab.bench("diff", old, lab.out, status=1).stdout
    assert "The protocol changed" in page
    assert "**defense shift: by** (parameter) 0.3 → 0.0" in page
    metrics = ("accuracy", "asr", "margin")
    assert verdicts(old, lab.out, "defense", "metric") >= {("shift", metric, "worse") for metric in metrics}
    assert verdicts(lab.out, old, "defense") <= {("shift", "better"), ("shift", "within noise")}
    assert json.loads(lab.bench("diff", lab.out, old, "--json").stdout)["protocol_changed"]


def test_a_changed_attack_is_judged_from_the_attackers_side(lab):
    suite = lab.suite('seeds = 4\naxes = {attack = "shove", budget = 0.4, metric = "asr"}')
    lab.install("acme", "def shove(margins, budget, rng, force=1.0):\n    return -force * budget", attack=["shove"])
    lab.run(suite, "--out", "strong")
    lab.run(suite, "--out", "weak", "--set", "shove.force=0.2")
    assert verdicts("strong", "weak", "metric") == {("asr", "worse"), ("margin", "worse")}
    assert not bench.diff("weak", "strong").regressed


def test_added_vanished_and_failed_cells(lab, old):
    lab.run("toy", "--only", "budget=0.1,0.2", "--seeds", 2)
    assert verdicts(old, lab.out, "budget") == {("0.4", "vanished"), ("0.2", "added")}
    assert "**seeds** (suite) 4 → 2" in lab.bench("diff", old, lab.out, status=1).stdout
    assert "Cells: 10 unchanged." in lab.bench("diff", old, lab.out, "--shared").stdout
    methods = lab.site / "toylab" / "methods.py"
    methods.write_text(methods.read_text().replace("return margins + by", "raise OSError('no <disk>')"))
    lab.run("toy", status=1)
    assert verdicts(old, lab.out, "defense") == {("shift", "lost its value")}
    assert "defense 'shift': OSError: no &lt;disk&gt;" in lab.bench("diff", old, lab.out, status=1).stdout
    assert "9 gained a value" in lab.bench("diff", lab.out, old).stdout


def test_folders_of_runs_are_matched_by_suite(lab, old):
    for name in ("before/a", "after/b"):
        shutil.copytree(old, lab.folder / name)
    lab.run(lab.suite('axes.metric = "accuracy"'), "--out", "before/mine")
    assert verdicts("before", "after", "suite") == {("mine", "vanished")}
    assert not bench.diff("before", "after/b").regressed
    assert not bench.diff("after", "before").regressed
    lab.run("toy", "--shard", "1/2")
    assert "merge the shards" in lab.bench("diff", old, lab.out, status=2).stderr
    assert "name the folder of a finished run" in lab.bench("diff", old, "absent", status=2).stderr


def test_the_committed_boards_open_and_equal_themselves():
    found = bench.diff(BOARDS, BOARDS)
    assert len(found.differences) >= 7
    assert set(found.frame().verdict) == {"unchanged"}
    assert not any(found.differences.values())
    with pytest.raises(bench.UsageError, match="another domain"):
        bench.diff(BOARDS / "anonymization", BOARDS / "graph-attacks")
