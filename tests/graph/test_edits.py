import numpy as np
import pytest
import torch
from torch_geometric.utils import dense_to_sparse

from bench.core.errors import ContractError
from bench.plugins.graph import Edit, Graph, Target
from bench.plugins.graph.threat import budgets, spent
from tests.graph.samples import HUB, ISOLATED, awkward_graph, classifier_of


def random_edit(data, node, rng):
    """Flips and feature changes at the node, its neighbours and anywhere; and the graph that they give."""
    adjacency = torch.zeros(60, 60).index_put(tuple(data.edge_index), torch.tensor(1.0))
    near = [node, *adjacency[node].nonzero()[:3, 0].tolist(), int(rng.integers(60))]
    pairs = {tuple(sorted((int(rng.choice(near)), int(other)))) for other in [*near, *rng.integers(60, size=3)]}
    pairs = [pair for pair in sorted(pairs) if pair[0] != pair[1] and rng.random() < 0.7]
    cells = sorted({(int(rng.choice(near)), int(rng.integers(24))) for _ in range(rng.integers(3) * 15)})
    values = rng.random(len(cells)) * (rng.random(len(cells)) < 0.5)
    edit = Edit([p for p in pairs if not adjacency[p]], [p for p in pairs if adjacency[p]], cells, values)
    x = data.x.clone()
    for first, second in pairs:
        adjacency[first, second] = adjacency[second, first] = 1 - adjacency[first, second]
    for cell, value in zip(cells, values, strict=True):
        x[cell] = value
    return edit, x, dense_to_sparse(adjacency)[0]


def assert_edits_equal_whole_graph(model, data, nodes):
    rng = np.random.default_rng(0)
    cases = [random_edit(data, node, rng) for node in nodes]
    expected = [model(x, edges).log_softmax(dim=1)[node] for node, (_, x, edges) in zip(nodes, cases, strict=True)]
    found = classifier_of(model, data).edited(np.array(nodes), [edit for edit, _, _ in cases])
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-5, rtol=1e-4)


def test_a_query_equals_the_defended_model_on_the_whole_edited_graph(model, data):
    assert_edits_equal_whole_graph(model, data, [HUB, HUB, ISOLATED, *range(60)])


def test_budgets_round_up_exactly(data):
    graph = Graph.from_pyg(data)
    assert budgets("0.15", graph, HUB, 20) == (3, 4)
    assert budgets("0.07", graph, HUB, 100)[0] == 7
    assert budgets("0.05", graph, HUB, 1)[0] == 1
    assert budgets("degree", graph, ISOLATED, 0) == (0, 0)
    assert budgets("degree", graph, HUB, 0)[0] == int((data.edge_index[1] == HUB).sum())


@pytest.fixture
def target():
    return Target(Graph.from_pyg(awkward_graph(binary=True)), HUB, 0, np.arange(60), np.zeros((0, 2), int), 2, 2)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (None, "must give an Edit"),
        (Edit(remove=[(0, 1), (0, 2), (0, 3)]), "changed 3 edges for node 0, but its budget is 2"),
        (Edit(add=[(0, 1)]), "adds an edge that exists"),
        (Edit(remove=[(0, ISOLATED)]), "removes one that does not"),
        (Edit(add=[(0, ISOLATED), (ISOLATED, 0)]), "twice"),
        (Edit(add=[(5, 5)]), "two different nodes"),
        (Edit(add=[(5, 60)]), "two different nodes"),
        (Edit(add=[(5, -1)]), "two different nodes"),
        (Edit(cells=[(0, 0), (0, 1), (0, 2)], values=[0, 0, 0]), "changed 3 features"),
        (Edit(cells=[(0, 24)], values=[1]), "within"),
        (Edit(cells=[(0, 0), (0, 0)], values=[1, 1]), "distinct"),
        (Edit(cells=[(0, 0)], values=[0.5]), "0 or 1"),
        (Edit(cells=[(0, 0)], values=[np.nan]), "0 or 1"),
    ],
)
def test_an_edit_outside_the_threat_model_is_refused(edit, message, target):
    with pytest.raises(ContractError, match=message):
        spent(edit, target, frozenset({"edges", "features"}))


def test_a_rewiring_counts_once_only_where_it_is_declared(target):
    edit = Edit(add=[(0, ISOLATED)], remove=[(0, 1)])
    assert spent(edit, target, frozenset({"rewiring"})) == 1
    assert spent(edit, target, frozenset({"edges"})) == 2
