"""Our attacks against DeepRobust's, in CPU time on one thread each, and both GCNs on the published attacked graphs.

Speed is taken on the whole of Pro-GNN's Cora. DeepRobust would need hours to poison that to a real budget, so the
effect is compared on its first few hundred nodes in breadth-first order, where dense matrices also cost far less.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import breadth_first_order

from bench.core.stats import half_width
from bench.plugins.graph.attacks.fga import fga
from bench.plugins.graph.attacks.nettack import nettack
from bench.plugins.graph.datasets.prognn import cora_prognn
from bench.plugins.graph.deeprobust_support import adjacency_of, running
from bench.plugins.graph.defenses.jaccard import jaccard_light
from bench.plugins.graph.defenses.none import none
from bench.plugins.graph.graph import Graph, Split
from bench.plugins.graph.poisoning.contract import Exposed
from bench.plugins.graph.poisoning.metattack import metattack
from bench.plugins.graph.poisoning.minmax import Loss, minmax, relax
from bench.plugins.graph.poisoning.surrogate import surrogate
from bench.plugins.graph.stages.prepare import split_nodes
from tests.graph.poisoning_samples import (
    PUBLISHED,
    accuracy_as_published,
    correct,
    deeprobust_or_skip,
    degree_target,
    pairs_in,
    peer_evasion,
    peer_gcn,
    published_graph,
    trained_on,
)

SPEED_UP = 5
PART_NODES = 400
SEEDS = 3
PUBLISHED_SEEDS = 5
EVASION = {"Nettack": nettack, "FGA": fga}
POISONING = {"Metattack": metattack, "MinMax": minmax}
rng = np.random.default_rng


@pytest.fixture(scope="module")
def cora(real_data):
    torch.set_num_threads(1)
    graph = Graph.from_pyg(cora_prognn())
    return graph, split_nodes(graph, 0, graph.node_count, public=True)


@pytest.fixture(scope="module")
def part(cora):
    graph = cora[0]
    nodes = np.sort(breadth_first_order(graph.adjacency, 0, return_predecessors=False)[:PART_NODES])
    edges = np.stack(graph.adjacency[nodes][:, nodes].nonzero()).astype(np.int64)
    labels = np.unique(graph.labels[nodes], return_inverse=True)[1]
    train, test = (np.sort(own) for own in np.split(rng(0).permutation(PART_NODES), [PART_NODES // 5]))
    smaller = Graph(graph.features[nodes], edges, labels, class_count=int(labels.max()) + 1)
    return smaller, Split(train, train[:0], test, test)


def timed(call, *arguments, seed=0):
    started = time.process_time()
    with running(rng(seed)):
        return call(*arguments), time.process_time() - started


def report(benchmark, ours, theirs, **facts):
    """Times are in seconds. pytest-benchmark's own clock counts waiting for a core, so it only keeps these figures."""
    benchmark.extra_info.update(ours_s=ours, peer_s=theirs, ratio=theirs / ours, **facts)
    print("\n" + ", ".join(f"{name} {value:.4g}" for name, value in benchmark.extra_info.items()))
    return theirs / ours


@pytest.mark.parametrize("name", EVASION)
@pytest.mark.parametrize(("size", "count"), [("cora", 3), ("part", 60)])
def test_evasion(name, size, count, request, benchmark):
    """Both attack the victim's own weights at `budget=degree`. The peer's compilation is not timed."""
    deeprobust_or_skip()
    graph, split = request.getfixturevalue(size)
    victim = trained_on(graph, split)
    nodes = rng(0).choice(split.test[correct(victim)[split.test]], count, replace=False)
    targets, peer = [degree_target(graph, node) for node in nodes], peer_gcn(victim.model.network, graph)
    timed(peer_evasion, name, peer, replace(targets[0], edge_budget=1), split.train)
    theirs, peer_time = timed(lambda: [peer_evasion(name, peer, target, split.train) for target in targets])
    ours, our_time = benchmark.pedantic(timed, [lambda: [EVASION[name](one, victim, rng(0)) for one in targets]])
    fooled, peer_fooled = (victim.edited(nodes, own).argmax(1).numpy() != graph.labels[nodes] for own in (ours, theirs))
    facts = {"asr": fooled.mean(), "peer_asr": peer_fooled.mean()}
    if name == "Nettack":
        plain = [nettack(target, victim, rng(0), shortlist=1) for target in targets]
        facts["same_flips"] = np.mean([pairs_in(a) == pairs_in(b) for a, b in zip(plain, theirs, strict=True)])
    assert report(benchmark, our_time / count, peer_time / count, **facts) >= SPEED_UP
    difference = fooled.astype(float) - peer_fooled
    assert difference.mean() >= -half_width(difference)


def peer_poisoning(name, exposed, seed):
    """DeepRobust's attack, ready to call, with the surrogate that ours trains from that seed."""
    graph, (network, labels) = exposed.graph, surrogate(exposed, rng(seed))
    # Sparse features are the peer's faster path.
    given = csr_matrix(graph.features), graph.adjacency.toarray(), labels, exposed.train
    model = peer_gcn(network, graph)
    torch.manual_seed(seed)
    if name == "MinMax":
        peer = deeprobust_or_skip().global_attack.MinMax(model, graph.node_count)
        return peer, partial(peer.attack, *given, exposed.edge_budget)
    # The paper's linear surrogate.
    model.with_relu = False
    peer = deeprobust_or_skip().global_attack.Metattack(model, graph.node_count)
    rest = np.flatnonzero(graph.labels < 0)
    return peer, partial(peer.attack, *given, rest, exposed.edge_budget, False)


@pytest.mark.parametrize("name", POISONING)
def test_poisoning_effect(name, part, benchmark):
    """At 5%. The ratio is only reported: our time includes the surrogate's training, the peer's not."""
    deeprobust_or_skip()
    graph, split = part
    exposed = Exposed.of(graph, split, "0.05")

    def both(seed):
        peer, attack = peer_poisoning(name, exposed, seed)
        peer_time = timed(attack, seed=seed)[1]
        ours, our_time = timed(POISONING[name], exposed, rng(seed))
        before = correct(trained_on(graph, split, seed))[split.test]
        edits = ours, exposed.changing_to(peer.modified_adj.numpy())
        after = [correct(trained_on(edit.applied_to(graph), split, seed))[split.test] for edit in edits]
        return our_time, peer_time, *(1 - own[before].mean() for own in after)

    our_time, peer_time, asr, peer_asr = benchmark.pedantic(lambda: np.array([both(seed) for seed in range(SEEDS)]).T)
    noise = half_width(asr - peer_asr)
    facts = {"flips": exposed.edge_budget, "asr": asr.mean(), "peer_asr": peer_asr.mean(), "noise": noise}
    report(benchmark, our_time.mean(), peer_time.mean(), **facts)
    assert asr.mean() >= peer_asr.mean() - noise


def test_metattack_flip(cora, benchmark):
    deeprobust_or_skip()
    exposed, flips = Exposed.of(*cora, "0.05"), 50
    peer_time = timed(peer_poisoning("Metattack", replace(exposed, edge_budget=1), 0)[1])[1]
    our_time = benchmark.pedantic(timed, [metattack, replace(exposed, edge_budget=flips), rng(0)])[1]
    assert report(benchmark, our_time / flips, peer_time) >= SPEED_UP


def test_minmax_step(cora, benchmark):
    """The first steps, which hold the most pairs and so are our slowest."""
    deeprobust_or_skip()
    exposed, steps = Exposed.of(*cora, "0.05"), 3
    peer, attack = peer_poisoning("MinMax", exposed, 0)
    project, done = peer.projection, []

    def counted(budget):
        done.append(project(budget))
        if len(done) == steps:
            raise InterruptedError

    peer.projection = counted
    peer_time = timed(pytest.raises, InterruptedError, attack)[1]
    network, labels = surrogate(exposed, rng(0))
    loss = Loss(network, exposed.graph, labels, exposed.train)
    our_time = benchmark.pedantic(timed, [relax, loss, exposed.edge_budget, steps, 200, True, 1_000_000])[1]
    assert report(benchmark, our_time / steps, peer_time / steps) >= SPEED_UP


def peer_accuracy(graph, split, seed):
    """DeepRobust's own GCN and training, which the published numbers come from."""
    torch.manual_seed(seed)
    model = deeprobust_or_skip().defense.GCN(graph.feature_count, 16, graph.class_count, device="cpu")
    with running(rng(seed)):
        model.fit(csr_matrix(graph.features), adjacency_of(graph), graph.labels, split.train, split.validation)
        return model.test(split.test)


@pytest.mark.parametrize("rate", PUBLISHED["none"])
@pytest.mark.parametrize(("name", "defense"), [("none", none), ("jaccard-light", jaccard_light)])
def test_published_accuracy(name, defense, rate, cora):
    """Within 3 points of the published mean, or else of what DeepRobust's own GCN gets on the same file."""
    graph, split = published_graph(*cora, rate), cora[1]
    ours = np.array([accuracy_as_published(graph, split, defense, seed) for seed in range(PUBLISHED_SEEDS)])
    expected = PUBLISHED[name][rate]
    print(f"\n{name} at {rate}: {ours.mean():.4f} ± {half_width(ours):.4f}, published {expected}")
    if name == "none" and abs(ours.mean() - expected) > 0.03:
        theirs = np.array([peer_accuracy(graph, split, seed) for seed in range(PUBLISHED_SEEDS)])
        print(f"DeepRobust's GCN: {theirs.mean():.4f} ± {half_width(theirs):.4f}")
        expected = theirs.mean()
    assert ours.mean() == pytest.approx(expected, abs=0.03)
