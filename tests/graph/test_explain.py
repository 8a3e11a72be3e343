import copy

import numpy as np
import pytest
import torch
from scipy.stats import kstest
from torch_geometric.data import Data
from torch_geometric.explain import fidelity
from torch_geometric.explain.algorithm.utils import set_masks

from bench import UsageError
from bench.plugins import graph
from bench.plugins.graph.compute import device
from bench.plugins.graph.models.gcn import GCN
from tests.graph.samples import FEATURELESS, HUB, ISOLATED, LOOPED, assert_pygs_masks, classifier_of, pyg_explainer


def test_masks_equal_pygs_under_every_defense(model, data):
    assert classifier_of(model, data).model.tuned
    assert_pygs_masks(model, data, [HUB, LOOPED, ISOLATED, FEATURELESS, 44])


def test_masks_equal_pygs_on_a_directed_graph_with_repeated_edges(trained, data):
    edges = torch.cat([data.edge_index[:, ::2], data.edge_index[:, :40:2]], dim=1)
    assert_pygs_masks(trained("none"), Data(x=data.x, edge_index=edges), [HUB, 7])


def test_masks_equal_pygs_on_cora(real_data):
    cora = graph.load("cora")
    assert_pygs_masks(graph.train(cora), cora, [1358])


def test_tiny_neighbourhoods():
    data = Data(x=torch.eye(3), edge_index=torch.tensor([[0], [1]]))
    torch.manual_seed(0)
    reached, isolated = graph.explain_nodes(GCN([3, 8, 2]), data, [1, 2])
    assert reached.to_pyg().edge_mask.shape == (1,)
    assert reached.edge_mask[0] > 0
    assert len(isolated.edges) == len(isolated.ranked_edges()) == 0


@pytest.mark.parametrize("explainer", ["gnnexplainer", "random"])
def test_a_mask_depends_on_its_seed_and_not_on_its_batch(explainer, trained, data, monkeypatch):
    def mask(nodes, seed=0):
        found = graph.explain_nodes(trained("none"), data, nodes, explainer, seed)[nodes.index(12)]
        return np.concatenate([found.feature_mask, found.edge_mask])

    alone = mask([12])
    np.testing.assert_allclose(mask([3, 12, 40]), alone, atol=1e-5)
    monkeypatch.setattr(device, "BATCH_ENTRIES", 1)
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
    with pytest.raises(UsageError, match="did you mean 'epochs'"):
        graph.explain_nodes(trained("none"), data, [0], epoch=3)
    with pytest.raises(UsageError, match="edge_weight must hold one finite number"):
        graph.explain_nodes(trained("none"), data.clone().update({"edge_weight": torch.rand(3)}), [0])
    for nodes in ([0.5], torch.arange(60) % 2):
        with pytest.raises(UsageError, match=r"node numbers|look like a mask"):
            graph.explain_nodes(trained("none"), data, nodes)


@pytest.mark.parametrize(
    "nodes", [torch.isin(torch.arange(60), torch.tensor([7, 9])), range(7, 10, 2), {7, 9}, np.array([7, 9])]
)
def test_nodes_may_be_numbers_or_a_mask(nodes, trained, data):
    with torch.inference_mode():
        assert {found.node for found in graph.explain_nodes(trained("none"), data, nodes, epochs=2)} == {7, 9}


def test_pygs_metrics_take_an_explanation(trained, data):
    (found,) = graph.explain_nodes(trained("none"), data, [7])
    assert fidelity(pyg_explainer(trained("none")), found.to_pyg())[1] == 0


def test_noise_is_uniform_and_stays_with_its_edge_when_others_go(trained, data):
    fewer = Data(x=data.x, edge_index=data.edge_index[:, 20:])
    before, after = (graph.explain_nodes(trained("none"), one, [HUB, 3], "random") for one in (data, fewer))
    assert kstest(before[0].feature_mask, "uniform").pvalue > 0.01
    first, other = (found.to_pyg().node_mask.flatten() for found in before)
    both = (first > 0) & (other > 0)
    assert abs(np.corrcoef(first[both], other[both])[0, 1]) < 0.15
    kept = after[0].to_pyg().edge_mask
    assert torch.equal(before[0].to_pyg().edge_mask[20:][kept > 0], kept[kept > 0])
