"""The defenses of the suite `explainers`: against their formulas, and whether masks, edits and gradients reach them."""

import copy
from functools import cache, partial
from itertools import combinations, product

import numpy as np
import pytest
import torch
from torch.nn.functional import nll_loss
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.utils import dense_to_sparse, remove_self_loops, to_dense_adj

from bench.core.errors import NotApplicable
from bench.plugins import graph
from bench.plugins.graph.compute.model import Model
from bench.plugins.graph.defenses.adv_structure import attacked
from bench.plugins.graph.defenses.gcn_svd import gcn_svd
from bench.plugins.graph.defenses.grad_reg import grad_reg
from bench.plugins.graph.defenses.robust_gcn import robust_gcn
from bench.plugins.graph.defenses.smoothing import smoothing
from bench.plugins.graph.defenses.soft_median import soft_median
from bench.plugins.graph.graph import Split
from bench.plugins.graph.metrics.certified import certified_accuracy, floor, votes
from bench.plugins.graph.models.gat import gat
from bench.plugins.graph.models.gcn import gcn, gcn_3
from bench.plugins.graph.models.sage import sage
from tests.graph.poisoning_samples import deeprobust_or_skip
from tests.graph.samples import HUB, ISOLATED, LOOPED, assert_pygs_masks, assert_relaxation_is_exact, classifier_of
from tests.graph.test_edits import assert_edits_equal_whole_graph

NODES = torch.arange(40)
OWN_NETWORKS = ["gcn-svd", "robust-gcn", "smoothing", "soft-median"]


@pytest.fixture(scope="module")
def defended(data):
    return cache(lambda defense, model=gcn: graph.train(data, partial(model, epochs=30, lr=0.01), defense))


def adjacency_of(data):
    return to_dense_adj(remove_self_loops(data.edge_index)[0], max_num_nodes=data.num_nodes)[0]


def with_loops_normalised(adjacency):
    looped = adjacency + torch.eye(len(adjacency))
    scale = looped.sum(dim=1).rsqrt()
    return scale[:, None] * looped * scale


def training_of(network, data):
    return graph.Training(Model(network, None, 2, True), graph.Graph.from_pyg(data), NODES, data.y[NODES])


@pytest.mark.parametrize(
    ("defense", "model"),
    [
        *product([*OWN_NETWORKS, "mlp"], [gcn]),
        *product(["smoothing", "soft-median", "robust-gcn"], [gcn_3]),
        *product(["smoothing"], [gat, sage]),
    ],
)
def test_masks_edits_and_flips_act_as_on_the_whole_graph(defense, model, defended, data):
    network = defended(defense, model)
    classifier = classifier_of(network, data)
    assert classifier.model.tuned == (defense != "gcn-svd")
    if classifier.model.tuned:
        assert_pygs_masks(network, data, [LOOPED, ISOLATED, 44], epochs=8)
    assert_edits_equal_whole_graph(network, data, [HUB, LOOPED, ISOLATED, *range(2, 60, 6)])
    assert_relaxation_is_exact(classifier)


@pytest.mark.parametrize(("model", "weighted"), [(gcn, False), (gcn_3, True)])
def test_masks_on_a_field_act_on_gcn_svd_as_pygs_do_on_the_whole_graph(model, weighted, defended, data):
    network, data = copy.deepcopy(defended("gcn-svd", model)), data.clone()
    if weighted:
        data.edge_weight = 0.5 + data.edge_index.sum(dim=0) % 3
    (batch,) = classifier_of(network, data).batches(np.array([LOOPED, ISOLATED, 44, 44]))
    mask = torch.from_numpy(batch.noise(0)).index_fill(0, torch.from_numpy(batch.loops), 1)
    for found, answer in zip(batch.explanations(mask.numpy()), batch(mask), strict=True):
        on_edges, on_features = torch.ones(data.num_edges), torch.ones_like(data.x)
        on_edges[found.edges] = torch.from_numpy(found.edge_mask)
        on_features[tuple(torch.from_numpy(found.cells.T))] = torch.from_numpy(found.feature_mask)
        set_masks(network, on_edges, data.edge_index, apply_sigmoid=False)
        expected = network(data.x * on_features, data.edge_index, data.edge_weight)[found.node]
        torch.testing.assert_close(answer, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("defense", OWN_NETWORKS)
def test_open_masks_change_nothing_and_shut_ones_stop_every_message(defense, defended, data):
    """With no message left, other nodes' features may matter only through a median, or edges outside the field."""
    classifier = classifier_of(defended(defense), data)
    (batch,) = classifier.batches(np.array([44]))
    mask = torch.ones(sum(batch.sizes), requires_grad=True)
    torch.testing.assert_close(batch(mask)[0], classifier.log_probs[44], atol=1e-5, rtol=1e-4)
    at_target = np.flatnonzero(batch.fields.nodes[batch.fields.destinations] == 44)[1:]
    assert torch.autograd.grad(batch(mask)[0, 0], mask)[0][batch.sizes[0] + at_target].any()
    features = torch.ones(batch.sizes[0], requires_grad=True)
    shut = batch.forward(features, 1 - batch.fields.proper)
    rows = batch.fields.features.pattern.rows[torch.autograd.grad(shut[0, 0], features)[0] != 0]
    assert defense in ("soft-median", "gcn-svd") or set(batch.fields.nodes[rows]) == {44}


def test_the_mlp_ignores_the_edges(defended, data):
    network = defended("mlp")
    torch.testing.assert_close(network(data.x, data.edge_index), network.network(data.x, data.edge_index[:, :0]))


def test_gcn_svd_convolves_over_the_truncated_svd(data):
    torch.manual_seed(0)
    recipe = gcn(24, 3)
    left, values, right = torch.linalg.svd(adjacency := adjacency_of(data))
    spread = with_loops_normalised(left[:, :10] * values[:10] @ right[:10])
    first, second = recipe.network.convs
    expected = (spread @ second.lin((spread @ first.lin(data.x) + first.bias).relu()) + second.bias).log_softmax(dim=1)
    found = gcn_svd(recipe, rank=10).network(data.x, dense_to_sparse(adjacency)[0])
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    with pytest.raises(NotApplicable, match="undirected"):
        gcn_svd(recipe).network(data.x, dense_to_sparse(adjacency.triu())[0])


def test_soft_median_follows_the_papers_formula(defended, data):
    network, spread, hidden = defended("soft-median"), with_loops_normalised(adjacency_of(data)), data.x
    for weight, bias in zip(network.weights, network.biases, strict=True):
        mapped, rows = (hidden @ weight.T).detach(), []
        for row in spread:
            sent, weights = mapped[row > 0], row[row > 0]
            median = torch.tensor(np.quantile(sent, 0.5 - 1e-5, axis=0, weights=weights, method="inverted_cdf"))
            shares = weights * (-(sent - median).norm(dim=1) / (0.5 * sent.shape[1] ** 0.5)).softmax(dim=0)
            rows.append(shares @ sent * weights.sum() / shares.sum())
        logits = torch.stack(rows) + bias
        hidden = logits.relu()
    torch.testing.assert_close(network(data.x, data.edge_index), logits.log_softmax(dim=1), atol=1e-5, rtol=1e-4)


def test_a_hot_soft_median_is_the_gcn(data):
    recipe = gcn(24, 3)
    hot = soft_median(recipe, temperature=1e9).network
    torch.testing.assert_close(hot(data.x, data.edge_index), recipe.network(data.x, data.edge_index))


def test_robust_gcn_equals_deeprobusts(data):
    recipe, peer = robust_gcn(gcn(24, 3)), deeprobust_or_skip().defense.RGCN(60, 24, 32, 3).eval()
    network = recipe.network.eval()
    for layer, mean, variance in zip((peer.gc1, peer.gc2), network.means, network.variances, strict=True):
        layer.weight_miu, layer.weight_sigma = mean, variance
    matrices = [peer._normalize_adj(adjacency_of(data), power) for power in (-0.5, -1)]
    expected = peer.gc2(*peer.gc1(data.x, *matrices), *matrices)[0].log_softmax(dim=1)
    torch.testing.assert_close(network(data.x, data.edge_index), expected, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(recipe.loss(training_of(network, data)), peer._loss(expected[NODES], data.y[NODES]))


def test_grad_reg_descends_the_exact_penalty(defended, data):
    network = defended("none")
    x = data.x.clone().requires_grad_()
    plain = nll_loss(network(x, data.edge_index)[NODES], data.y[NODES])
    exact = plain + 5 * len(NODES) * torch.autograd.grad(plain, x, create_graph=True)[0].square().sum()
    found = grad_reg(graph.Recipe(network), strength=5, step=0.001).loss(training_of(network, data))
    assert exact > 1.5 * plain
    torch.testing.assert_close(found, exact, rtol=0.01, atol=0)
    ours, theirs = (torch.autograd.grad(loss, network.convs[0].lin.weight)[0].ravel() for loss in (found, exact))
    assert torch.cosine_similarity(ours, theirs, dim=0) > 0.98


def test_adv_structure_spends_its_budget_on_harmful_flips(defended, data):
    torch.manual_seed(0)
    network, training = defended("none"), training_of(defended("none"), data)
    wider, presence = attacked(training, 0.1)
    edges = wider.edge_index[:, presence > 0]
    flipped = adjacency_of(Data(edge_index=edges, num_nodes=60))
    assert torch.equal(flipped, flipped.T)
    assert (flipped - adjacency_of(data)).abs().sum() == 2 * 12
    loss = nll_loss(network(data.x, edges)[NODES], data.y[NODES])
    torch.testing.assert_close(wider.loss(presence=presence), loss)
    assert loss > 1.2 * training.loss()


def exact_smoothing(base, x, pairs, deletion):
    """The mean probabilities over every subset of the edges."""
    total = 0
    for kept in map(torch.tensor, product([False, True], repeat=len(pairs))):
        edges = torch.tensor(pairs).reshape(-1, 2)[kept].T
        chance = (1 - deletion) ** kept.sum() * deletion ** (~kept).sum()
        total += chance * base(x, torch.cat([edges, edges.flip(0)], dim=1)).exp().detach()
    return total


PAIRS = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 2)]


@pytest.fixture(scope="module")
def tiny(defended, data):
    edges = torch.tensor(PAIRS).T
    small = Data(x=data.x[2:7], edge_index=torch.cat([edges, edges.flip(0)], dim=1), y=data.y[2:7])
    torch.manual_seed(0)
    network = smoothing(graph.Recipe(copy.deepcopy(defended("none"))), samples=5000).network
    return small, classifier_of(network, small), exact_smoothing(network.base, small.x, PAIRS, 0.8)


def test_smoothing_averages_over_deleted_edges_and_draws_afresh_for_queries(tiny):
    small, classifier, exact = tiny
    torch.testing.assert_close(classifier.log_probs.exp(), exact, atol=0.015, rtol=0)
    nodes, edits = np.zeros(2, np.int64), [graph.Edit()] * 2
    assert torch.equal(*classifier.edited(nodes, edits))
    assert not torch.equal(*classifier.edited(nodes, edits, np.random.default_rng(0)))
    hits = votes(classifier, classifier.model.network, np.arange(5), 5000)
    np.testing.assert_allclose(hits / 5000, exact[range(5), small.y], atol=0.03)


def test_no_graph_within_the_certificate_falls_below_it(tiny):
    small, classifier, exact = tiny
    for count in (1, 2):
        for flips in list(combinations(combinations(range(5), 2), count))[:: count**2]:
            after = exact_smoothing(classifier.model.network.base, small.x, sorted(set(PAIRS) ^ set(flips)), 0.8)
            deleted = len(set(flips) & set(PAIRS))
            assert (after.numpy() >= floor(exact.numpy(), 0.8, count - deleted, deleted) - 1e-6).all()
    # The worst classifier is right only where no added edge survives, or only where a deleted one does.
    assert floor(np.array([1.0, 0.2]), 0.8, 2, 0)[0] == pytest.approx(0.64)
    assert floor(np.array([1.0, 0.2]), 0.8, 0, 1) == pytest.approx([1, 0])


def test_certified_accuracy_falls_with_the_flips(defended, data):
    split = Split(*[np.arange(60)] * 4)
    trained = graph.Trained(classifier_of(graph.train(data, defense="smoothing"), data), split)
    shares = [certified_accuracy(trained, flips=flips, draws=200)[0].value for flips in (0, 1, 2, 4)]
    assert shares[0] > 0.8
    assert shares[0] >= shares[1] > shares[2] > shares[3] == 0
    assert certified_accuracy(graph.Trained(classifier_of(defended("none"), data), split))[0].value is None
