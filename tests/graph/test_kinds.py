"""Explanations of edges, features and nodes, and their common ranking of edges."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from bench.plugins.graph import Explanation, Graph
from bench.plugins.graph.explanation import aligned
from tests.graph.samples import classifier_of

RING = torch.tensor([[0, 1, 2, 3, 4], [1, 2, 3, 4, 0]])
CYCLE = Graph.from_pyg(Data(x=torch.ones(5, 2), edge_index=torch.cat([RING, RING.flip(0)], dim=1)))


def scores_of(found, field=None):
    pairs, scores = found.edge_scores(field)
    return dict(zip(map(tuple, pairs.tolist()), scores.tolist(), strict=True))


def test_an_edge_gets_the_mean_of_its_directions_in_the_field():
    found = Explanation.from_masks(CYCLE, 0, edge_mask=[0.9, 0.6, 0.5, 0, 0, 0, 0.6, 0.3, 0.1, 0])
    expected = {(0, 1): 0.45, (0, 4): 0, (1, 2): 0.6, (2, 3): 0.4, (3, 4): 0.05}
    assert scores_of(found, np.arange(10)) == pytest.approx(expected)
    assert scores_of(found, np.array([0, 2, 7])) == pytest.approx({(0, 1): 0.9, (2, 3): 0.4})


@pytest.mark.parametrize(
    ("mask", "kinds"),
    [([[1], [0.5], [0], [0], [0]], ("nodes",)), ([[0.4, 0.4], [0, 0.4], [0, 0], [0, 0], [0, 0]], ("features",))],
)
def test_nodes_and_features_rank_the_edges_at_their_ends(mask, kinds):
    found = Explanation.from_masks(CYCLE, 0, node_mask=mask)
    found.check()
    assert found.kinds == kinds
    assert scores_of(found) == {(0, 1): 0.75, (0, 4): 0.5, (1, 2): 0.25, (2, 3): 0, (3, 4): 0}
    assert found.ranked_edges().tolist() == [[0, 1], [0, 4], [1, 2]]
    assert "edge_mask" not in found.to_pyg()
    torch.testing.assert_close(found.to_pyg().node_mask, torch.tensor(mask))


def test_ties_do_not_follow_the_order_of_nodes():
    firsts = {tuple(Explanation.from_masks(CYCLE, node, np.ones(10)).ranked_edges()[0]) for node in range(5)}
    assert len(firsts) > 1


def test_a_kind_that_is_not_scored_hides_nothing_and_is_no_score(trained, data):
    classifier = classifier_of(trained("none"), data)
    graph, rng = classifier.graph, np.random.default_rng(0)
    on_edges, on_nodes = rng.random(data.num_edges), rng.random((60, 1))
    for short, full in (
        ((on_edges, None), (on_edges, np.ones((1, 1)))),
        ((None, on_nodes), (np.ones(data.num_edges), on_nodes.repeat(24, axis=1))),
    ):
        first, second = (Explanation.from_masks(graph, 7, *masks) for masks in (short, full))
        torch.testing.assert_close(classifier.masked([first]), classifier.masked([second]))
        assert len(aligned(first, first)[0]) in (data.num_edges, 60)
