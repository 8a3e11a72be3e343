"""Each explainer against its usual use, node by node on the 3-hop subgraph, in CPU time on one thread each.

We explain 100 nodes in one call, set-up and training included. The peer explains the middle node of each of some
equal bands of subgraph size. DIG and graphlime are not dependencies:
`pip install --no-deps dive-into-graphs==1.1.0 graphlime==1.2.0`.
"""

import sys
import time
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from sklearn.linear_model import LassoLars
from torch_geometric import explain as pyg
from torch_geometric.utils import k_hop_subgraph

from bench.plugins import graph
from bench.plugins.graph.compute.copies import Copies
from bench.plugins.graph.explainers import zorro
from tests.graph.peers import PlainDistortion, edge_explainer, plain_occlusion
from tests.graph.samples import classifier_of, pyg_explainer

NODES = 100
SPEED_UP = 5
THIN_SECONDS = 0.01


def captum(method):
    def prepare(model, data, monkeypatch):
        peer = pyg_explainer(model, pyg.CaptumExplainer(method))
        return lambda part: peer(part.x, part.edges, index=part.index)

    return prepare


def attention(model, data, monkeypatch):
    peer = edge_explainer(model, pyg.AttentionExplainer())
    return lambda part: peer(part.x, part.edges, index=part.index)


def pgexplainer(model, data, monkeypatch):
    """16 epochs over 100 nodes see as many nodes as our 100 steps of 16. PyG's example has 30."""
    peer = edge_explainer(model, pyg.PGExplainer(16), "phenomenon")

    def explain(part):
        classes = peer.get_prediction(part.x, part.edges).argmax(dim=1)
        for epoch in range(16):
            peer.algorithm.train(epoch, peer.model, part.x, part.edges, target=classes, index=part.index)
        peer(part.x, part.edges, target=classes, index=part.index)

    return explain


def graphmask(model, data, monkeypatch):
    return lambda part: edge_explainer(model, pyg.GraphMaskExplainer(2, log=False))(
        part.x, part.edges, index=part.index
    )


def occlusion(model, data, monkeypatch):
    """No library has it: a forward pass for each of the edges that we try."""

    def explain(part):
        near = k_hop_subgraph(part.index, 1, part.edges, num_nodes=len(part.x))[0]
        pairs = part.edges[:, torch.isin(part.edges[1], near)].sort(dim=0)[0].T.unique(dim=0)
        plain_occlusion(model, part.x, part.edges, part.index, pairs)

    return explain


def graphlime(model, data, monkeypatch):
    package = pytest.importorskip("graphlime")
    # It passes an argument that scikit-learn has dropped, with the value that is now the rule.
    monkeypatch.setattr(package, "LassoLars", lambda *args, normalize, **options: LassoLars(*args, **options))
    peer = package.GraphLIME(model, cached=False)
    return lambda part: peer.explain_node(part.index, part.x, part.edges)


def subgraphx(model, data, monkeypatch):
    """DIG's search and value function, with our numbers of rollouts and samples."""
    # Its package imports chemistry libraries that the search does not use.
    methods = ModuleType("dig_methods")
    methods.__path__ = [str(Path(pytest.importorskip("dig").__path__[0]) / "xgraph" / "method")]
    monkeypatch.setitem(sys.modules, "dig_methods", methods)
    monkeypatch.setitem(sys.modules, "rdkit", Mock())
    dig = import_module("dig_methods.subgraphx")

    def explain(part):
        search = dig.MCTS(part.x, part.edges, 2, n_rollout=4, min_atoms=5, node_idx=part.index)
        predicted = int(model(part.x, part.edges)[part.index].argmax())
        value = dig.GnnNetsNC2valueFunc(lambda data: model(data.x, data.edge_index), search.new_node_idx, predicted)
        search.set_score_func(dig.reward_func("nc_mc_l_shapley", value, search.new_node_idx, sample_num=16))
        search.mcts(verbose=False)

    return explain


def plain_zorro(model, data, monkeypatch):
    """No library has it: our own search, order and noise, with a forward pass for each draw as in its authors' code."""
    classifier = classifier_of(model, data)
    pool = zorro.shuffled_columns(classifier.graph.features, np.random.default_rng(0))

    def explain(part):
        copies = Copies(classifier, part.node, 20, 0)
        order = zorro.Distortion(classifier, copies, pool, 20).candidates()
        zorro.select(PlainDistortion(model, part.x, part.edges, part.members, copies, pool, order), 0.85, 1, 0.5)

    return explain


# Each with the number of bands.
PEERS = {
    "attention": (attention, 20),
    "graphlime": (graphlime, 20),
    "graphmask": (graphmask, 5),
    "integrated-gradients": (captum("IntegratedGradients"), 10),
    "occlusion": (occlusion, 20),
    "pgexplainer": (pgexplainer, 20),
    "saliency": (captum("Saliency"), 20),
    "subgraphx": (subgraphx, 3),
    "zorro": (plain_zorro, 10),
}


@cache
def trained(name, model):
    torch.set_num_threads(1)
    data = graph.load(name)
    return graph.train(data, model), data, np.random.default_rng(0).choice(data.num_nodes, NODES, replace=False)


def subgraph(data, node):
    members, edges, index, _ = k_hop_subgraph(node, 3, data.edge_index, relabel_nodes=True, num_nodes=data.num_nodes)
    return SimpleNamespace(node=node, members=members.numpy(), x=data.x[members], edges=edges, index=int(index))


def seconds_each(count, work):
    started = time.process_time()
    work()
    return (time.process_time() - started) / count


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["cora", "citeseer"])
@pytest.mark.parametrize("explainer", PEERS)
def test_against_the_usual_use(explainer, name, benchmark, real_data, monkeypatch):
    model, data, nodes = trained(name, "gat" if explainer == "attention" else "gcn")
    prepare, bands = PEERS[explainer]
    by_size = sorted(nodes.tolist(), key=lambda node: len(subgraph(data, node).x))
    sample = [by_size[(2 * band + 1) * NODES // (2 * bands)] for band in range(bands)]
    peer = prepare(model, data, monkeypatch)
    # Neither side is timed on its imports.
    peer(subgraph(data, sample[0]))
    graph.explain_nodes(model, data, sample[:1], explainer)
    theirs = seconds_each(bands, lambda: [peer(subgraph(data, node)) for node in sample])
    ours = seconds_each(NODES, lambda: benchmark.pedantic(graph.explain_nodes, (model, data, nodes, explainer)))
    benchmark.extra_info.update(ours_ms=1000 * ours, peer_ms=1000 * theirs, ratio=theirs / ours)
    print(f"\n{name}, {explainer}: {1000 * ours:.2f} ms against {1000 * theirs:.1f} ms, {theirs / ours:.1f}×")
    if explainer == "subgraphx":
        whole = seconds_each(bands, lambda: graph.explain_nodes(model, data, sample, explainer, pool=100_000))
        print(f"pruning the whole field, as DIG does, on its nodes: {1000 * whole:.0f} ms, {theirs / whole:.0f}×")
        assert theirs > SPEED_UP * whole
    assert theirs > SPEED_UP * ours or theirs < THIN_SECONDS
