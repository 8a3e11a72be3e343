"""What every explainer must do, on every route."""

from functools import cache

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from bench.core.errors import NotApplicable
from bench.plugins import graph
from bench.plugins.graph.compute import device
from bench.plugins.graph.compute.cleaning import Cleaned
from bench.plugins.graph.explainers import zorro
from bench.plugins.graph.explanation import aligned
from bench.plugins.graph.models.gat import GAT
from bench.plugins.graph.models.gcn import GCN
from tests.graph.networks import GLOBAL, LOCAL, Two
from tests.graph.samples import FEATURELESS, HUB, ISOLATED, LOOPED, classifier_of

QUICK = {
    "attention": ({}, ("edges",)),
    "graphlime": ({}, ("features",)),
    "graphmask": ({"steps": 4, "sample": 8}, ("edges",)),
    "integrated-gradients": ({"steps": 3}, ("edges", "features")),
    "occlusion": ({}, ("edges",)),
    "pgexplainer": ({"steps": 4, "sample": 8}, ("edges",)),
    "saliency": ({}, ("edges", "features")),
    "subgraphx": ({"samples": 2, "pool": 5, "size": 3, "rollouts": 2}, ("nodes",)),
    "zorro": ({"samples": 3, "growth": 2}, ("features", "nodes")),
}


class Perceptron(torch.nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x)


class Untuned(torch.nn.Module):
    """Hides a tuned network's own code, and with `anchored` also that it is local."""

    def __init__(self, network, anchored=False):
        super().__init__()
        self.convs, self.anchor = network.convs, torch.zeros(60 if anchored else 1, 1)

    def forward(self, x, edge_index):
        return self.convs[1](self.convs[0](x, edge_index).relu(), edge_index) + self.anchor


ROUTES = {
    "three layers": lambda: GAT([24, 8, 8, 3]),
    "filtered": lambda: Cleaned(GAT([24, 8, 3]), lambda first, second: first.multiply(second).sum(axis=1) > 0.5),
    "all edges dropped": lambda: Cleaned(GAT([24, 8, 3]), lambda first, _: np.zeros(first.shape[0], bool)),
    "local": lambda: LOCAL["transformer"][0](24, 3),
    "dense": lambda: LOCAL["sage-max"][0](24, 3),
    "one layer, two steps": lambda: LOCAL["appnp-2"][0](24, 3),
    "whole graph": lambda: GLOBAL["graph-norm"](24, 3),
    "no messages": lambda: Perceptron(24, 3),
}


@cache
def network(route):
    torch.manual_seed(0)
    return ROUTES[route]()


def explain(name, model, data, nodes, seed=0):
    return graph.explain_nodes(model, data, nodes, name, seed, **QUICK[name][0])


def assert_same(first, second, atol=1e-4):
    np.testing.assert_allclose(*aligned(first, second), atol=atol)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", QUICK)
def test_awkward_nodes_on_every_route(name, route, data):
    nodes = [HUB, LOOPED, FEATURELESS, ISOLATED][2 * (route == "whole graph") :]
    if name == "attention" and route in list(ROUTES)[4:]:
        with pytest.raises(NotApplicable, match="no attention"):
            explain(name, network(route), data, nodes)
        return
    found = explain(name, network(route), data, nodes)
    assert {one.kinds for one in found} == {QUICK[name][1]}
    assert classifier_of(network(route), data).masked(found).isfinite().all()
    if route != "whole graph":
        assert len(found[-1].edge_scores()[0]) == 0
    if route in ("three layers", "filtered", "local"):
        assert np.ptp(found[0].edge_scores()[1]) > 0


@pytest.mark.parametrize("name", QUICK)
def test_an_explanation_depends_on_its_seed_and_not_on_the_other_targets(name, data, monkeypatch):
    model = network("three layers")
    state = torch.get_rng_state()
    (alone,) = explain(name, model, data, [12])
    assert torch.equal(state, torch.get_rng_state())
    assert_same(explain(name, model, data, [3, 12, 40, 12])[1], alone)
    assert explain(name, model, data, []) == []
    if name in ("graphmask", "pgexplainer"):
        assert np.abs(explain(name, model, data, [12], seed=1)[0].values - alone.values).max() > 1e-3
    else:
        monkeypatch.setattr(zorro, "_ENTRIES_HELD", 1500)
        monkeypatch.setattr(device, "BATCH_ENTRIES", 1500)
        assert_same(explain(name, model, data, [3, 12])[1], alone)


@pytest.mark.parametrize("name", sorted(QUICK.keys() - {"attention"}))
def test_the_routes_agree(name, trained, data):
    tuned = trained("none")
    local, whole = Untuned(tuned), Untuned(tuned, anchored=True)
    assert classifier_of(local, data).model.locality
    assert not classifier_of(whole, data).model.locality
    (expected,) = explain(name, tuned, data, [44])
    # A loop in the input is one more edge to learn from, unless the network is tuned.
    if name not in ("graphmask", "pgexplainer"):
        assert_same(explain(name, local, data, [44])[0], expected)
        assert_same(explain(name, whole, data, [44])[0], expected)
    else:
        loopless = Data(x=data.x, edge_index=data.edge_index[:, data.edge_index[0] != data.edge_index[1]])
        assert_same(*(explain(name, model, loopless, [44])[0] for model in (tuned, local)))


@pytest.mark.parametrize("name", QUICK)
def test_tiny_directed_neighbourhoods(name):
    torch.manual_seed(0)
    model = Two(pyg.GATConv(3, 4), pyg.GATConv(4, 2)) if name == "attention" else GCN([3, 8, 2])
    reached, isolated = explain(name, model, Data(x=torch.eye(3), edge_index=torch.tensor([[0], [1]])), [1, 2])
    assert reached.edge_scores()[0].tolist() == [[0, 1]]
    assert reached.edge_scores()[1].shape == (1,)
    assert isolated.edge_scores()[1].shape == (0,)
