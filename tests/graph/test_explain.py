import copy

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import GAT, GraphSAGE
from torch_geometric.utils import to_dense_adj

from bench import UsageError
from bench.core.errors import ContractError
from bench.plugins import graph
from bench.plugins.graph.compute import fields
from bench.plugins.graph.models.gcn import GCN
from tests.graph.samples import FEATURELESS, HUB, ISOLATED, LOOPED, classifier_of, pyg_masks_from_our_start


def assert_pygs_masks(model, data, nodes, reference=None):
    for found in graph.explain_nodes(model, data, nodes):
        ours, theirs = found.to_pyg(), pyg_masks_from_our_start(reference or model, data, found)
        torch.testing.assert_close(ours.edge_mask, theirs.edge_mask, atol=1e-4, rtol=0)
        torch.testing.assert_close(ours.node_mask, theirs.node_mask, atol=1e-4, rtol=0)


class LogSoftmax(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x, edge_index):
        return self.network(x, edge_index).log_softmax(dim=1)


def test_masks_equal_pygs_under_every_defense(model, data):
    assert classifier_of(model, data).model.tuned
    assert_pygs_masks(model, data, [HUB, LOOPED, ISOLATED, FEATURELESS, 44])


def test_masks_equal_pygs_on_a_directed_graph_with_repeated_edges(trained, data):
    edges = torch.cat([data.edge_index[:, ::2], data.edge_index[:, :40:2]], dim=1)
    assert_pygs_masks(trained("none"), Data(x=data.x, edge_index=edges), [HUB, 7])


def test_masks_equal_pygs_on_cora(real_data):
    cora = graph.load("cora")
    assert_pygs_masks(graph.train(cora), cora, [1358])


def test_any_other_model_gets_pygs_masks_and_is_left_alone(data):
    torch.manual_seed(0)
    model = GraphSAGE(24, 8, 2, 3, dropout=0.5)
    before = copy.deepcopy(model.state_dict())
    assert_pygs_masks(model, data, [7], LogSoftmax(model))
    assert model.training
    assert all(weights.requires_grad and weights.grad is None for weights in model.parameters())
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_a_subclass_with_another_forward_pass_is_not_taken_for_a_gcn(data):
    class Squashed(GCN):
        def forward(self, x, edge_index):
            return super().forward(x.sin(), edge_index)

    model = Squashed([24, 8, 3])
    assert not classifier_of(model, data).model.tuned
    assert_pygs_masks(model, data, [7])


def test_an_input_loop_keeps_its_place_in_the_edge_mask():
    edges = torch.tensor([[0, 1, 1, 2, 2, 3, 1], [1, 0, 2, 1, 3, 2, 1]])
    torch.manual_seed(0)
    (found,) = graph.explain_nodes(GAT(4, 8, 2, 2), Data(x=torch.eye(4), edge_index=edges), [1], epochs=3)
    mask = found.to_pyg().edge_mask
    assert mask.shape == (7,)
    assert mask[6] == 0
    assert mask[0] > 0


def test_tiny_neighbourhoods():
    data = Data(x=torch.eye(3), edge_index=torch.tensor([[0], [1]]))
    torch.manual_seed(0)
    reached, isolated = graph.explain_nodes(GCN([3, 8, 2]), data, [1, 2])
    assert reached.to_pyg().edge_mask.shape == (1,)
    assert reached.edge_mask[0] > 0
    assert len(isolated.edges) == len(isolated.ranked_edges()) == 0


def test_a_model_that_masks_cannot_reach_is_refused(data):
    class Dense(torch.nn.Linear):
        def forward(self, x, edge_index):
            return to_dense_adj(edge_index, max_num_nodes=len(x))[0] @ super().forward(x)

    with pytest.raises(ContractError, match="ignores edge masks"):
        graph.explain_nodes(Dense(24, 3), data, [7])


@pytest.mark.parametrize("explainer", ["gnnexplainer", "random"])
def test_a_mask_depends_on_its_seed_and_not_on_its_batch(explainer, trained, data, monkeypatch):
    def mask(nodes, seed=0):
        found = graph.explain_nodes(trained("none"), data, nodes, explainer, seed)[nodes.index(12)]
        return np.concatenate([found.feature_mask, found.edge_mask])

    alone = mask([12])
    np.testing.assert_allclose(mask([3, 12, 40]), alone, atol=1e-5)
    monkeypatch.setattr(fields, "BATCH_ENTRIES", 1)
    np.testing.assert_array_equal(mask([3, 12, 40]), alone)
    assert np.abs(mask([12], seed=1) - alone).max() > 1e-3


def test_the_two_directions_of_an_edge_are_ranked_together():
    ring = torch.tensor([[0, 1, 2, 3, 4], [1, 2, 3, 4, 0]])
    cycle = graph.Graph.from_pyg(Data(x=torch.eye(5), edge_index=torch.cat([ring, ring.flip(0)], dim=1)))
    found = graph.Explanation.from_masks(cycle, 0, edge_mask=[0.9, 0.6, 0.5, 0, 0, 0, 0.6, 0.5, 0.1, 0])
    assert found.ranked_edges().tolist() == [[1, 2], [2, 3], [0, 1], [3, 4]]


@pytest.mark.parametrize("defense", ["none", "gnnguard"])
def test_masked_output_equals_pygs(defense, trained, data):
    rng = np.random.default_rng(0)
    classifier = classifier_of(trained(defense), data)
    edge_mask, node_mask = rng.random(data.num_edges), rng.random(data.x.shape) * (rng.random((60, 1)) < 0.8)
    found = [graph.Explanation.from_masks(classifier.graph, node, edge_mask, node_mask) for node in range(60)]
    reference = copy.deepcopy(trained(defense))
    set_masks(reference, torch.tensor(edge_mask).float(), data.edge_index, apply_sigmoid=False)
    expected = reference(data.x * torch.tensor(node_mask).float(), data.edge_index)
    torch.testing.assert_close(classifier.masked(found), expected, atol=1e-5, rtol=1e-4)


def test_wrong_calls_are_named(trained, data):
    with pytest.raises(UsageError, match="no node 60"):
        graph.explain_nodes(trained("none"), data, [60])
    with pytest.raises(UsageError, match="did you mean 'gnnexplainer'"):
        graph.explain_nodes(trained("none"), data, [0], "gnnexplaner")
