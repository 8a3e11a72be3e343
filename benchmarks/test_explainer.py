"""GNNExplainer against PyG's on the 3-hop subgraph, per explanation, on one thread each.

We explain all 200 nodes in one call, set-up included. The peer would take an hour on the Amazon graphs, so it
explains the middle node of each of some equal bands of subgraph size. That leaves out the largest ones, in its favour.
"""

import time

import numpy as np
import pytest
import torch
from torch_geometric.utils import k_hop_subgraph

from bench.plugins import graph
from tests.graph.networks import LOCAL, LogSoftmax
from tests.graph.samples import pyg_explainer

NODES = 200
PEER_NODES = {"cora": 20, "citeseer": 20, "pubmed": 20, "photo": 5, "computers": 5}


@pytest.mark.parametrize("name", PEER_NODES)
def test_gcn(name, benchmark, real_data):
    data = graph.load(name)
    compare(benchmark, name, graph.train(data), data, PEER_NODES[name])


@pytest.mark.parametrize("name", ["cora", "citeseer"])
@pytest.mark.parametrize("architecture", LOCAL)
def test_own_model(architecture, name, benchmark, real_data):
    data = graph.load(name)
    model = graph.train(data, lambda *sizes: graph.Recipe(LOCAL[architecture][0](*sizes), epochs=10, lr=0.01))
    compare(benchmark, f"{name}, {architecture}", model, data, 5, LOCAL[architecture][1] + 1)


def compare(benchmark, name, model, data, peer_nodes, hops=3):
    torch.set_num_threads(1)
    nodes = np.random.default_rng(0).choice(data.num_nodes, NODES, replace=False).tolist()
    theirs = peer_seconds(LogSoftmax(model).eval(), data, nodes, peer_nodes, hops)

    started = time.process_time()
    found = benchmark.pedantic(graph.explain_nodes, (model, data, nodes))
    ours = (time.process_time() - started) / NODES
    assert len(found) == NODES
    benchmark.extra_info.update(ours_ms=1000 * ours, peer_ms=1000 * theirs, ratio=theirs / ours)
    print(f"\n{name}: {1000 * ours:.2f} ms against {1000 * theirs:.0f} ms, {theirs / ours:.0f}×")


def peer_seconds(model, data, nodes, peer_nodes, hops=3, clock=time.process_time):
    def subgraph(node):
        return k_hop_subgraph(node, hops, data.edge_index, relabel_nodes=True, num_nodes=data.num_nodes)

    band = len(nodes) // peer_nodes
    sample = sorted(nodes, key=lambda node: len(subgraph(node)[0]))[band // 2 :: band]
    peer = pyg_explainer(model)
    started = clock()
    for members, edges, index, _ in map(subgraph, sample):
        peer(data.x[members], edges, index=index)
    return (clock() - started) / len(sample)
