"""The graph suites through the command, with an outside package installed."""

import json
from pathlib import Path

import numpy as np
import pytest

from bench.plugins import graph
from tests.core.lab import Lab

CHEATS = {
    "overspender": "but its budget is",
    "prober": "in a query, it changed",
    "chatterer": "past its limit of 50",
    "peeker": "asked for scores, but its threat model gives label",
    "repainter": "may change none",
    "saboteur": "changed its input (the model)",
    "undeclared": "must declare its threat model",
}
DECOYS = "decoy", "random-decoy"
BROKEN_EXPLAINERS = {"nan_masks": "NaN", "short_masks": "has shape (1,)", "scribbler": "changed its input (the graph)"}


def lab_with(folder, **kinds):
    lab = Lab(folder)
    lab.write("site-packages/acme/__init__.py", Path(__file__).with_name("outside.py").read_text())
    lab.register("acme", {f"graph.{kind}": {name: f"acme:{name}" for name in names} for kind, names in kinds.items()})
    lab.env["PYTHONPATH"] += f":{Path(__file__).parents[2]}"
    return lab


def run(lab, suite, *arguments, status=0):
    return lab.python("-m", "bench", "run", "--suite", suite, "--out", lab.out, *arguments, status=status)


def value(lab, **where):
    (row,) = lab.rows(**where)
    return float(row["value"])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = lab_with(tmp_path_factory.mktemp("study"), defense=["decay"])
    run(lab, "interp-robustness", "--size", "smoke", "--jobs", 2, "--set", "targets=8", "--only", "budget=0.1")
    return lab


def test_the_study_runs_without_a_download_and_an_outside_defense_joins_it(study):
    assert study.statuses("defense", metric="fidelity") == {
        name: {"ok"} for name in ("none", "jaccard", "jaccard-light", "adv-training", "gnnguard", "decay")
    }
    assert {row["value"] for row in study.rows(metric="aqn")} == {"1.0"}
    assert study.page.index("defended?") < study.page.index("## Explanations")
    assert "**decay, with gnnexplainer:**" in study.page
    assert "Further results" not in study.page


def test_the_python_api_trains_the_suites_model(study):
    data = graph.load("digits", seed=1)
    predicted = graph.train(data, defense="gnnguard", seed=1)(data.x, data.edge_index).argmax(dim=1)
    accuracy = float((predicted == data.y)[data.test_mask].float().mean())
    assert value(study, metric="accuracy", defense="gnnguard", seed="1") == pytest.approx(accuracy)


def test_the_worst_case_is_taken_node_by_node(study):
    lines = map(json.loads, (study.out / "artifacts/robust_accuracy.jsonl").read_text().splitlines())
    own = [line for line in lines if line["defense"] == "none"]
    survivors = [
        np.prod([list(map(int, line["detail"])) for line in own if line["seed"] == seed], axis=0).mean()
        for seed in (0, 1)
    ]
    row = next(line for line in study.page.splitlines() if "baseline" in line and line.startswith("| none"))
    assert row.split("|")[4].split()[0] == f"{np.mean(survivors):.3f}"


def test_results_do_not_depend_on_workers_or_on_the_other_cells(study, tmp_path):
    alone = Lab(tmp_path)
    picks = ["--only", "defense=gnnguard", "--only", "budget=0.1", "--set", "targets=8", "--seeds", 1]
    run(alone, "interp-robustness", "--size", "smoke", "--jobs", 1, *picks)
    assert alone.rows(defense="gnnguard") == study.rows(defense="gnnguard", seed="0")


def test_a_cheating_or_broken_plugin_costs_only_its_own_cells(tmp_path):
    lab = lab_with(tmp_path, dataset=["tiny", "one_way"], attack=[*CHEATS, "idler"], explainer=BROKEN_EXPLAINERS)
    suite = """
        domain = "graph"
        seeds = 1
        offers = ["evasion", "label", "model", "edges"]
        set.gcn.lr = 0.01
        axes = { dataset = ["tiny", "one_way"], explainer = ["random"], attack = ["random-search"], budget = [0.1] }
        slices = [{ metric = ["fidelity", "asr"] }]
    """
    run(lab, lab.write("mine.toml", suite), "--jobs", 1, status=1)
    for axis, metric, unsound in (("attack", "asr", CHEATS), ("explainer", "fidelity", BROKEN_EXPLAINERS)):
        for row in lab.rows(dataset="tiny", metric=metric):
            assert row["status"] == ("failed" if row[axis] in unsound else "ok"), row
            assert unsound.get(row[axis], "") in row["reason"]
        assert all(name.replace("_", "") in lab.page.replace("_", "") for name in unsound)
    assert value(lab, dataset="tiny", attack="idler") == 0
    assert "needs an undirected graph" in lab.rows(dataset="one_way", attack="random-search")[0]["reason"]


def test_the_attack_suite_with_goals_and_transfer(tmp_path):
    lab = Lab(tmp_path)
    assert not run(lab, "graph-attacks", "--size", "smoke", "--seeds", 1, "--jobs", 1).stderr.count("Warning")
    for goal in ("targeted", "untargeted"):
        cell = {"attack": "nettack", "defense": "none", "goal": goal}
        assert value(lab, metric="asr", source="none", **cell) == value(lab, metric="asr", source="", **cell)
    assert value(lab, metric="transfer_rate", source="none", **cell) == 1
    search = {"attack": "cluster-search", "defense": "none", "goal": "untargeted", "source": ""}
    assert value(lab, metric="asr_at", queries="50", **search) == value(lab, metric="asr", **search) > 0.5
    assert "white-box, adaptive" in lab.page
    assert (lab.out / "plots/success-against-queries.png").exists()


def test_the_explainers_suite_ends_in_recommendations_and_keeps_timings_out_of_the_results(tmp_path):
    lab = Lab(tmp_path)
    run(lab, "explainers", "--size", "smoke", "--jobs", 1, "--seeds", 2)
    assert lab.statuses("explainer", metric="fidelity_plus")["attention"] == {"not-applicable"}
    assert {row["value"] for row in lab.rows(metric="timed", status="ok")} == {"6.0"}
    assert lab.statuses("defense", metric="certified_accuracy")["smoothing"] == {"ok"}
    shifts = [value(lab, metric="mask_shift", explainer="occlusion", attack=name, seed="0") for name in DECOYS]
    assert shifts[0] > shifts[1] + 0.2
    assert "More robust than none:" in lab.page.partition("## Recommendations")[2]
