"""Models, defenses, explainers and attacks are chosen on validation nodes alone."""

from functools import partial

import numpy as np
import pytest

from bench.plugins import graph
from bench.plugins.graph.defenses.jaccard import jaccard
from bench.plugins.graph.graph import Graph
from bench.plugins.graph.models.gcn import gcn
from bench.plugins.graph.stages.prepare import split_nodes
from tests.core.lab import Lab
from tests.graph.test_suites import run

SOURCE = '''
    import torch
    from torch_geometric.data import Data
    from torch_geometric.utils import to_undirected


    def planted(*, wrong=()):
        """Three noisy communities. The nodes in `wrong` get another label."""
        rng = torch.Generator().manual_seed(0)
        y = torch.arange(150) % 3
        x = (torch.rand(150, 12, generator=rng) < 0.2 + 0.3 * (torch.arange(12) % 3 == y[:, None])).float()
        pairs = torch.randint(150, (2, 700), generator=rng)
        kept = (pairs[0] != pairs[1]) & ((y[pairs[0]] == y[pairs[1]]) | (torch.arange(700) % 4 == 0))
        y[list(wrong)] = (y[list(wrong)] + 1) % 3
        return Data(x=x, edge_index=to_undirected(pairs[:, kept]), y=y)
'''
SUITE = """
    domain = "graph"
    seeds = 1
    offers = ["evasion", "scores", "model", "edges"]
    set = { targets = 6, gcn.epochs = 15, gnnexplainer.epochs = 5 }
    axes = { dataset = "planted", defense = "jaccard", attack = "pgd", budget = 0.2 }
    slices = [{ metric = ["accuracy", "fidelity", "asr"] }]

    [grids]
    gcn.lr = [0.00001, 0.03]
    jaccard.threshold = [0.9, 0.1]
    gnnexplainer.lr = [0.01, 0.5]
    pgd.steps = [1, 4]

    [tune]
    model.metric = "accuracy"
    defense.metric = "accuracy"
    explainer.metric = "fidelity_gap"
    attack.metric = "asr"
"""


def test_choices_follow_the_validation_nodes_and_ignore_the_test_labels(tmp_path):
    lab = Lab(tmp_path)
    module = lab.write("site-packages/communities/__init__.py", SOURCE)
    lab.register("communities", {"graph.dataset": {"planted": "communities:planted"}})
    scope = {}
    exec(module.read_text(), scope)
    data = scope["planted"]()
    split = split_nodes(Graph.from_pyg(data), seed=0)
    relabelled = f"planted(wrong={split.test.tolist()})"
    run(lab, lab.write("mine.toml", SUITE), "--jobs", 1, "--only", f"dataset=planted,{relabelled}")

    tuning = lab.facts["tuning"]
    assert list(tuning) == ["model", "defense", "explainer", "attack"]
    for facts in tuning.values():
        honest, changed = facts["choices"]
        assert changed["place"]["dataset"] == relabelled
        assert (honest["scores"], honest["chosen"]) == (changed["scores"], changed["chosen"])
    accuracy = {row["dataset"]: float(row["value"]) for row in lab.rows(metric="accuracy")}
    assert accuracy["planted"] > 0.6 > 0.3 > accuracy[relabelled]

    model = partial(gcn, epochs=15, lr=0.03)
    right = {}
    for threshold in (0.9, 0.1):
        trained = graph.train(data, model, partial(jaccard, threshold=threshold), seed=0)
        right[f"jaccard(threshold={threshold})"] = (trained(data.x, data.edge_index).argmax(dim=1) == data.y).numpy()
    choice = tuning["defense"]["choices"][0]
    assert choice["scores"] == pytest.approx({point: np.mean(hits[split.validation]) for point, hits in right.items()})
    assert accuracy["planted"] == pytest.approx(np.mean(right[choice["chosen"]][split.test]))
