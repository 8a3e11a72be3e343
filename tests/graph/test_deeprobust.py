"""The adapters, and our faster attacks against DeepRobust's on the same weights."""

import copy
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from bench.core.errors import NotApplicable
from bench.plugins.graph.attacks.fga import fga
from bench.plugins.graph.attacks.nettack import nettack
from bench.plugins.graph.deeprobust_support import running
from bench.plugins.graph.poisoning import metattack as meta
from bench.plugins.graph.poisoning.contract import Exposed, checked
from bench.plugins.graph.poisoning.dice import dice
from bench.plugins.graph.poisoning.minmax import Loss, relax
from bench.plugins.graph.poisoning.random import random_poison
from bench.plugins.graph.poisoning.surrogate import surrogate
from tests.graph.poisoning_samples import (
    communities,
    correct,
    deeprobust_or_skip,
    degree_target,
    pairs_in,
    peer_evasion,
    peer_gcn,
    trained_on,
)

GRAPH, SPLIT = communities()
EXPOSED = Exposed.of(GRAPH, SPLIT, "0.1")
DENSE = GRAPH.features.toarray(), GRAPH.adjacency.toarray()
rng = np.random.default_rng


@pytest.fixture(scope="module", autouse=True)
def deeprobust():
    return deeprobust_or_skip()


@pytest.fixture(scope="module")
def victim():
    return trained_on(GRAPH, SPLIT, lr=0.01, epochs=60)


def test_no_stand_in_outlives_the_import():
    assert "torchvision" not in sys.modules
    assert all(sys.modules[name].__spec__ for name in ("torch_scatter", "torch_sparse") if name in sys.modules)


@pytest.mark.parametrize("attack", [dice, random_poison])
def test_an_adapter_spends_its_budget_silently_and_follows_its_seed_alone(attack, capsys):
    np.random.seed(1)
    first = pairs_in(checked(attack(EXPOSED, rng(0)), EXPOSED))
    assert np.random.random() == np.random.RandomState(1).random()
    assert len(first) == EXPOSED.edge_budget
    assert first == pairs_in(attack(EXPOSED, rng(0))) != pairs_in(attack(EXPOSED, rng(1)))
    assert capsys.readouterr() == ("", "")


def test_dice_cuts_within_predicted_classes_and_joins_between_them():
    edit, labels = dice(EXPOSED, rng(0)), surrogate(EXPOSED, rng(0))[1]
    assert min(len(edit.add), len(edit.remove)) > 0
    assert np.equal(*labels[edit.remove.T]).all()
    assert not np.equal(*labels[edit.add.T]).any()


@pytest.mark.parametrize("attack", [dice, random_poison])
def test_an_adapter_refuses_a_graph_on_which_deeprobust_would_never_return(attack):
    complete = replace(GRAPH, edges=np.argwhere(~np.eye(GRAPH.node_count, dtype=bool)).T)
    with pytest.raises(NotApplicable, match="unlinked pairs"):
        attack(Exposed.of(complete, SPLIT, "0.01"), rng(0))


@pytest.mark.parametrize("train_weight", [0, 0.5])
def test_metattack_flips_the_edges_that_deeprobust_flips(deeprobust, monkeypatch, train_weight):
    exposed, start = replace(EXPOSED, edge_budget=6), meta.initial_weights([30, 16, 3], rng(0))
    monkeypatch.setattr(meta, "initial_weights", lambda *_: start)
    network, labels = surrogate(exposed, rng(0))
    model = peer_gcn(network, GRAPH)
    model.with_relu = False
    peer = deeprobust.global_attack.Metattack(model, GRAPH.node_count, lambda_=train_weight)

    def same_start():
        peer.weights = [torch.tensor(weights) for weights in start]
        peer.w_velocities = [torch.zeros(weights.shape) for weights in start]

    peer._initialize = same_start
    with running(rng(0)):
        peer.attack(*DENSE, labels, SPLIT.train, SPLIT.test, exposed.edge_budget, ll_constraint=False)
    ours = pairs_in(meta.metattack(exposed, rng(0), train_weight=train_weight))
    assert len(ours) == exposed.edge_budget
    assert ours == pairs_in(exposed.changing_to(peer.modified_adj.numpy()))


@pytest.mark.parametrize(("name", "retrain"), [("PGDAttack", False), ("MinMax", True)])
def test_minmax_reaches_the_chances_that_deeprobust_reaches(deeprobust, victim, name, retrain):
    network, count, lr = victim.model.network, GRAPH.node_count, 200
    peer = getattr(deeprobust.global_attack, name)(peer_gcn(network, GRAPH, dropout=0), count)
    # Rounding errors grow from step to step, so the two are compared early.
    steps, project, seen = 6, peer.projection, []

    def record(budget):
        project(budget)
        seen.append(peer.get_modified_adj(torch.tensor(DENSE[1])).detach().numpy())
        if len(seen) == steps:
            raise InterruptedError

    peer.projection = record
    with running(rng(0)), pytest.raises(InterruptedError):
        peer.attack(*DENSE, GRAPH.labels, SPLIT.train, EXPOSED.edge_budget)
    loss = Loss(copy.deepcopy(network), GRAPH, GRAPH.labels, SPLIT.train)
    pairs, chances = relax(loss, EXPOSED.edge_budget, steps, lr, retrain, max_pairs=count**2)
    ours = np.zeros((count, count))
    ours[tuple(pairs.T)] = chances
    assert ours.sum() == pytest.approx(EXPOSED.edge_budget, rel=1e-3)
    np.testing.assert_allclose(ours, np.triu(abs(seen[-1] - DENSE[1])), atol=2e-3)


@pytest.fixture(scope="module")
def targets(victim):
    return [degree_target(GRAPH, node) for node in SPLIT.test[correct(victim)[SPLIT.test]]]


def test_nettack_flips_the_edges_that_deeprobust_flips(deeprobust, victim, targets, monkeypatch):
    # Compiling takes longer than running this graph in plain Python.
    module = deeprobust.targeted_attack.nettack
    for name in ("compute_new_a_hat_uv", "connected_after"):
        monkeypatch.setattr(module, name, getattr(module, name).py_func)
    peer = peer_gcn(victim.model.network, GRAPH)
    with running(rng(0)):
        theirs = [pairs_in(peer_evasion("Nettack", peer, target, SPLIT.train)) for target in targets[:8]]
    assert all(theirs)
    assert [pairs_in(nettack(target, victim, rng(0), shortlist=1)) for target in targets[:8]] == theirs


def test_fga_fools_as_many_targets_as_deeprobust(victim, targets):
    # Two flips, since the whole degree fools every target and would hide a difference.
    targets, peer = [replace(target, edge_budget=2) for target in targets], peer_gcn(victim.model.network, GRAPH)
    nodes = np.array([target.node for target in targets])

    def asr(edits):
        return (victim.edited(nodes, edits).argmax(dim=1).numpy() != GRAPH.labels[nodes]).mean()

    with running(rng(0)):
        theirs = asr([peer_evasion("FGA", peer, target, SPLIT.train) for target in targets])
    assert 0.2 < theirs < 0.95
    assert asr([fga(target, victim, rng(0)) for target in targets]) == pytest.approx(theirs, abs=0.1)
