"""`bench graph explain`, and a trained network in a suite."""

import csv
from itertools import pairwise

import pytest
import torch
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

import bench
from bench.core.errors import UsageError
from bench.plugins import graph
from tests.core.lab import Lab
from tests.graph.networks import LOCAL

SUITE = """
domain = "graph"
seeds = 1
offers = ["evasion", "label", "edges"]
set.targets = 4
[axes]
dataset = ["digits"]
model = ["gcn"]
defense = ["none", "jaccard-light", "adv-training"]
attack = ["random-search"]
budget = ["degree"]
metric = ["accuracy", "fidelity_plus", "robust_accuracy"]
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    ids = ["=1+1", "$a$", *(f"n{number}" for number in range(10))]
    nodes = (f"{name},{'red' if n % 2 else 'blue'},{n % 2},{n % 3}" for n, name in enumerate(ids))
    lab.write("own/nodes.csv", "\n".join(["id,label,odd,third", *nodes]))
    lab.write("own/edges.csv", "\n".join(["source,target", *(f"{a},{b}" for a, b in pairwise(ids[:-1]))]))
    return lab


@pytest.mark.parametrize("explainer", ["gnnexplainer(epochs=5)", "subgraphx", "graphlime"])
def test_one_nodes_explanation_is_written_under_the_users_names(explainer, lab, tmp_path):
    printed = lab.bench("graph", "explain", "own", "n0", "--explainer", explainer, "--model", "gcn(epochs=5)").stdout
    assert printed.startswith("Node n0 is predicted as class")
    assert (tmp_path / "explanation-n0.png").read_bytes().startswith(b"\x89PNG")
    with open(tmp_path / "explanation-n0.csv") as file:
        edges = {
            (row["node"], row["other"]): float(row["score"]) for row in csv.DictReader(file) if row["kind"] == "edge"
        }
    assert {frozenset(pair) for pair in edges} == {
        frozenset(pair) for pair in [("'=1+1", "$a$"), ("$a$", "n0"), ("n0", "n1"), ("n1", "n2")]
    }
    data = graph.load("own")
    (found,) = graph.explain_nodes(graph.train(data, "gcn(epochs=5)"), data, ["n0"], explainer)
    assert list(edges.values()) == pytest.approx(sorted(found.edge_scores()[1], reverse=True), abs=1e-5)


def test_an_isolated_node_is_drawn_and_a_stranger_is_named(lab):
    assert "Top features" in lab.bench("graph", "explain", "own", "n9", "--model", "gcn(epochs=1)").stdout
    assert "no node 'n10'" in lab.bench("graph", "explain", "own", "n10", status=2).stderr


def test_a_trained_network_is_benchmarked_as_it_is_and_only_on_its_own_split(lab):
    data = graph.load("digits")
    model = graph.train(data, lambda *sizes: graph.Recipe(LOCAL["transformer"][0](*sizes), epochs=10, lr=0.01))
    # As PyG's own explainers leave it.
    set_masks(model, torch.ones(data.num_edges), data.edge_index)
    clear_masks(model)
    lab.write("mine.toml", SUITE)
    only = {"model": {"mine": model}, "dataset": {"mine": lambda: data}}
    with pytest.raises(UsageError, match="already trained"):
        bench.run("mine.toml", only=only, jobs=1)
    table = bench.run("mine.toml", only=only, set={"split": "public"}, jobs=1).set_index(["defense", "metric"])
    with torch.no_grad():
        accuracy = (model(data.x, data.edge_index).argmax(dim=1) == data.y)[data.test_mask].float().mean()
    assert table.value["none", "accuracy"] == pytest.approx(float(accuracy))
    assert set(table.status["jaccard-light"]) == {"ok"}
    assert set(table.status["adv-training"]) == {"not-applicable"}
