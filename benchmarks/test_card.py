"""GNNExplainer on a CUDA card, against PyG's on the 3-hop subgraph on the same card, in wall time."""

import time

import numpy as np
import pytest
import torch

from bench.plugins import graph
from benchmarks.test_explainer import PEER_NODES, peer_seconds
from tests.graph.samples import classifier_of

needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no CUDA card")
NODES = 1000
STUDY_EXPLANATIONS = 4_200_000


def clock():
    torch.cuda.synchronize()
    return time.perf_counter()


@needs_card
def test_gnnexplainer(benchmark, real_data):
    """The study's time is projected with an equal share of its explanations on each of its five graphs."""
    rates = benchmark.pedantic(lambda: {name: seconds_a_node(name) for name in PEER_NODES})
    for name, (ours, theirs) in rates.items():
        benchmark.extra_info[name] = {"ours_ms": 1000 * ours, "peer_ms": 1000 * theirs, "ratio": theirs / ours}
        print(f"\n{name}: {1000 * ours:.2f} ms against {1000 * theirs:.0f} ms, {theirs / ours:.0f}×")
    hours = STUDY_EXPLANATIONS * np.mean([ours for ours, _ in rates.values()]) / 3600
    benchmark.extra_info["study_hours"] = hours
    print(f"{STUDY_EXPLANATIONS:,} explanations on {torch.cuda.get_device_name()}: {hours:.1f} hours")


def seconds_a_node(name):
    data = graph.load(name)
    model = graph.train(data, device="cuda")
    nodes = np.random.default_rng(0).choice(data.num_nodes, NODES, replace=False).tolist()
    # The first calls load kernels, and are not timed.
    (expected,), (found,) = (graph.explain_nodes(model, data, nodes[:1], device=device) for device in ("cpu", "cuda"))
    assert np.abs(found.values - expected.values).mean() < 1e-3
    started = clock()
    graph.explain_nodes(model, data, nodes, device="cuda")
    ours = (clock() - started) / NODES
    model, data = model.cuda(), data.cuda()
    peer_seconds(model, data, nodes[:1], 1, clock=clock)
    return ours, peer_seconds(model, data, nodes, PEER_NODES[name], clock=clock)


def test_the_hosts_share(benchmark, real_data):
    """What stays on the host however quick the card is, in CPU time: fields, random starts and taking masks apart."""

    def seconds(name):
        data = graph.load(name)
        classifier = classifier_of(graph.train(data, "gcn(epochs=1)"), data)
        nodes = np.random.default_rng(0).choice(data.num_nodes, 100, replace=False)
        started = time.process_time()
        for batch in classifier.batches(nodes):
            batch.explanations(batch.noise(0))
        return (time.process_time() - started) / len(nodes)

    rates = benchmark.pedantic(lambda: {name: seconds(name) for name in PEER_NODES})
    hours = STUDY_EXPLANATIONS * np.mean(list(rates.values())) / 3600
    benchmark.extra_info.update(rates, study_hours=hours)
    print("\n" + ", ".join(f"{name} {1000 * one:.2f} ms" for name, one in rates.items()), f"; {hours:.1f} hours in all")
