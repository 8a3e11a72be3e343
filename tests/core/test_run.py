"""What a run writes, where, and with which exit status."""

import json

import numpy as np
import pytest
from scipy import stats

import bench

ABSENT_DATA = """
    import bench

    @bench.declare(files=[bench.DataFile("far/rows.txt", "0" * 64, hint="ask its authors")])
    def far():
        return [1.0]
"""


def test_a_standard_run_writes_the_published_folder(lab):
    lab.bench("run", "--suite", "toy")
    lab.out = lab.folder / "leaderboards" / "toy"
    assert lab.csv.startswith(b"suite,dataset,model,source,defense,attack,budget,seed,metric,value,n,status,reason\n")
    rows = lab.rows()
    assert len(rows) == 2 * 4 + 2 * 2 * 2 * 4 * 2
    assert {row["status"] for row in rows} == {"ok"}
    assert {(row["attack"], row["budget"]) for row in lab.rows(metric="accuracy")} == {("", "")}
    assert rows == sorted(rows, key=lambda row: list(row.values()))

    values = [float(row["value"]) for row in lab.rows(metric="accuracy", defense="none")]
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert f"{np.mean(values):.3f} ± {interval.high - np.mean(values):.3f} (2)" in lab.page

    facts = lab.facts
    assert (facts["format"], facts["departures"], facts["suite"]["seeds"]) == (1, [], 4)
    assert facts["versions"]["numpy"] == np.__version__
    assert facts["plugins"]["defense"]["shift"]["parameters"] == {"by": 0.3}
    assert facts["hardware"]["cores"] >= 1
    assert facts["cost"]["peak_process_mb"] > 0
    details = [json.loads(line) for line in (lab.out / "artifacts" / "asr.jsonl").read_text().splitlines()]
    assert len(details) == len(lab.rows(metric="asr"))


@pytest.mark.parametrize(
    "change", [("--size", "smoke"), ("--seeds", "2"), ("--set", "points=9"), ("--only", "attack=push")]
)
def test_a_changed_run_says_so_and_stays_local(lab, change):
    assert "not the suite's standard run" in lab.bench("run", "--suite", "toy", "--jobs", 1, *change).stdout
    assert " ".join(change) in (lab.folder / "leaderboards/local/toy/README.md").read_text("utf-8")
    assert (lab.folder / "leaderboards/local/.gitignore").read_text() == "*\n"
    assert not (lab.folder / "leaderboards/toy").exists()


def test_results_are_the_same_whatever_the_workers_order_or_neighbours(lab):
    lab.run("toy")
    alone = lab.csv
    lab.run("toy", "--jobs", 3, "--fresh")
    assert lab.csv == alone
    assert lab.facts["cells"]["reused"] == 0

    lab.run("toy", "--only", "attack=push,random", "--only", "budget=0.40,.1", "--set", "shift.by=0.3")
    assert lab.csv == alone
    assert lab.facts["cells"]["computed"] == 0

    together = lab.rows(attack="random", budget="0.4")
    lab.run("toy", "--only", "attack=random", "--only", "budget=0.4", "--fresh")
    assert lab.rows(attack="random") == together


def test_dry_run_counts_shared_work_and_writes_nothing(lab):
    assert "train: 8 to compute" in lab.run("toy", "--dry-run").stdout
    assert not lab.out.exists()
    lab.run("toy", "--size", "smoke")
    assert "train: 4 cached, 4 to compute" in lab.run("toy", "--dry-run").stdout


def test_unavailable_cells_are_announced_and_fail_only_when_they_matter(lab):
    lab.install("remote", ABSENT_DATA, dataset=["far"])
    suite = 'seeds = 2\naxes = {dataset = ["ramp", "far"], metric = "accuracy"}\n'
    result = lab.bench("run", "--suite", lab.suite(suite))
    assert "UNAVAILABLE (2 rows): dataset 'far': far/rows.txt is not under BENCH_DATA; ask its authors" in result.stderr
    assert "local" in result.stdout
    lab.run(lab.suite(suite), "--strict", status=1)
    assert lab.statuses("dataset") == {"ramp": {"ok"}, "far": {"unavailable"}}
    lab.run(lab.suite(suite), "--only", "dataset=ramp,far", status=1)
    lab.run(lab.suite(suite), "--only", "defense=shift")

    optional = 'optional = {dataset = "far"}\n'
    assert "local" not in lab.bench("run", "--suite", lab.suite(suite + optional), "--strict").stdout
    lab.run(lab.suite('axes = {dataset = "far", metric = "accuracy"}\n' + optional), status=1)


def test_an_optional_metric_covers_its_further_measures(lab):
    source = """
        import bench

        @bench.metric(on="model", better="higher", also={"side": bench.Measure("lower")})
        def rare(margins):
            raise bench.Unavailable("install its extra")
    """
    lab.install("extra", source, metric=["rare"])
    lab.run(lab.suite('seeds = 1\naxes.metric = ["accuracy", "rare"]\noptional.metric = "rare"'), "--strict")
    assert lab.statuses("metric") == {"accuracy": {"ok"}, "rare": {"unavailable"}, "side": {"unavailable"}}


def test_a_combination_that_cannot_work_is_not_applicable(lab):
    lab.run("toy", "--only", "attack=gradient", "--only", "model=plain,weak", "--seeds", 2)
    assert lab.statuses("model", metric="asr") == {"plain": {"ok"}, "weak": {"not-applicable"}}
    assert "attack 'gradient' needs gradients" in lab.page
    result = lab.run("toy", "--only", "attack=gradient", "--only", "model=weak", "--only", "metric=asr")
    assert "needs gradients" in result.stderr


def test_python_api_returns_the_table_and_warns_of_missing_cells(lab):
    lab.install("remote", ABSENT_DATA, dataset=["far"])
    with pytest.warns(UserWarning, match="4 rows unavailable"):
        table = bench.run(
            "toy", size="smoke", only={"dataset": ["ramp", "far"]}, set={"points": np.int64(7)}, jobs=1, out=lab.out
        )
    assert list(table.columns) == list(lab.rows()[0])
    assert table.value.dropna().tolist() == [float(row["value"]) for row in lab.rows(status="ok")]
    assert set(table.n.dropna()) == {7}
    with pytest.warns(UserWarning, match="4 rows unavailable"):
        assert bench.report(table.attrs["out"]).boards == [lab.out]
    with pytest.raises(bench.UsageError, match="did you mean 'toy'"):
        bench.run("toyy")


def test_outside_hooks_hear_the_run_and_add_files(lab):
    source = """
        import bench

        heard = []

        @bench.hookimpl
        def bench_task_finished(task):
            heard.append(task.stage)

        @bench.hookimpl
        def bench_report(results):
            return {"heard.txt": f"{heard.count('train')} {len(results.records)}".encode()}
    """
    lab.write("site-packages/ear.py", source)
    lab.register("ear", {"hooks": {"ear": "ear"}})
    lab.run("toy", "--size", "smoke")
    assert (lab.out / "heard.txt").read_text() == "4 4"
