"""Each explainer against PyG, Captum or brute force."""

import copy
import math
from functools import partial
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso
from torch_geometric import explain as pyg
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.utils import remove_self_loops

from bench.plugins import graph
from bench.plugins.graph.compute.copies import Copies
from bench.plugins.graph.explainers import amortised, graphmask, pgexplainer, subgraphx, zorro
from bench.plugins.graph.explainers.graphlime import hsic_lasso
from bench.plugins.graph.graph import sparse_features
from bench.plugins.graph.models.gat import GAT
from bench.plugins.graph.models.gcn import GCN
from tests.graph.networks import LOCAL, LogSoftmax
from tests.graph.peers import PlainDistortion, edge_explainer, plain_occlusion
from tests.graph.samples import HUB, LOOPED, awkward_graph, classifier_of, pyg_explainer


def scaled(values):
    return values.clamp(min=0) / values.max()


def seeded(build):
    torch.manual_seed(0)
    return build().eval()


@pytest.fixture(scope="module")
def loopless(data):
    return Data(x=data.x, edge_index=remove_self_loops(data.edge_index)[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("defense", ["none", "jaccard", "gnnguard"])
@pytest.mark.parametrize(
    ("name", "method"), [("saliency", "Saliency"), ("integrated-gradients", "IntegratedGradients")]
)
def test_attributions_equal_captums(name, method, defense, trained, data):
    for found in graph.explain_nodes(trained(defense), data, [HUB, LOOPED], name):
        ours = found.to_pyg()
        theirs = pyg_explainer(trained(defense), pyg.CaptumExplainer(method))(data.x, data.edge_index, index=found.node)
        torch.testing.assert_close(ours.edge_mask, scaled(theirs.edge_mask).float(), atol=1e-4, rtol=0)
        torch.testing.assert_close(ours.node_mask, scaled(theirs.node_mask * (data.x != 0)).float(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("directed", [False, True])
def test_occlusion_equals_deleting_each_edge(directed, model, data):
    edge_index = data.edge_index[:, :: 1 + directed]
    (found,) = graph.explain_nodes(model, Data(data.x, edge_index), [12], "occlusion")
    pairs, scores = found.edge_scores()
    falls = plain_occlusion(model, data.x, edge_index, 12, pairs)
    np.testing.assert_allclose(scores * falls.max(initial=0), falls.clip(min=0), atol=1e-5)


@pytest.mark.parametrize("build", [GAT, LOCAL["gat"][0], LOCAL["transformer"][0]])
def test_attention_equals_pygs(build, loopless):
    model = seeded(lambda: GAT([24, 8, 8, 3]) if build is GAT else LogSoftmax(build(24, 3)))
    (found,) = graph.explain_nodes(model, loopless, [44], "attention")
    theirs = edge_explainer(model, pyg.AttentionExplainer())(loopless.x, loopless.edge_index, index=44)
    assert found.edge_mask.min() > 0
    np.testing.assert_allclose(found.edge_mask, theirs.edge_mask[found.edges], atol=1e-6)


def test_a_loop_in_the_input_does_not_shift_attention(data, loopless):
    model = seeded(partial(GAT, [24, 8, 3]))
    with_loop, without = (graph.explain_nodes(model, one, [HUB], "attention")[0] for one in (data, loopless))
    np.testing.assert_allclose(with_loop.edge_scores()[1], without.edge_scores()[1], atol=1e-6)


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_pgexplainer_trains_as_pygs_does(data, monkeypatch):
    """On a tree that points at its root PyG penalises just the field, and a bias of one half draws no noise."""
    model, children = seeded(partial(GCN, [24, 8, 3])), torch.arange(1, 60)
    tree = Data(x=data.x, edge_index=torch.stack([children, (children - 1) // 3]))
    classifier = classifier_of(model, tree)
    ours = pgexplainer.PGExplainer([8, 3], pgexplainer.Options(0.003, 0.05, 1.0, bias=0.5))
    monkeypatch.setitem(pyg.PGExplainer.coeffs, "bias", 0.5)
    peer = edge_explainer(model, pyg.PGExplainer(30), "phenomenon")
    peer.algorithm.mlp(torch.zeros(1, 9))
    peer.algorithm.mlp.load_state_dict(ours.mlp.state_dict())
    classes = classifier.log_probs.argmax(dim=1)
    for epoch in range(30):
        peer.algorithm.train(epoch, peer.model, tree.x, tree.edge_index, target=classes, index=0)
    amortised.train(ours, classifier, np.array([0]), 30)
    (batch,) = classifier.batches(np.array([1]))
    messages = amortised.Messages(classifier, batch)
    theirs = peer(tree.x, tree.edge_index, target=classes, index=1).edge_mask[batch.fields.edges[messages.slots]]
    torch.testing.assert_close(ours.scores(messages), theirs, atol=1e-4, rtol=0)


def test_graphmasks_gates_open_as_often_as_their_penalty_says():
    locations = torch.tensor([-3.0, 0, 2])
    gates = graphmask.hard_concrete(locations, torch.linspace(0, 1, 10_001)[:, None])
    torch.testing.assert_close(
        (gates > 0).float().mean(dim=0), graphmask.open_logits(locations).sigmoid(), atol=1e-3, rtol=0
    )
    penalty = pyg.GraphMaskExplainer(1)._hard_concrete(locations, summarize_penalty=False, loc_bias=0)[1]
    torch.testing.assert_close(graphmask.open_logits(locations).sigmoid(), penalty)


def beacons():
    """Each of 40 centres has six leaves. One leaf gives the centre's class, and the model ignores the others."""
    leaves = torch.arange(40, 280)
    x = torch.eye(3)[torch.cat([torch.full((40,), 2), torch.arange(40) % 2, torch.full((200,), 2)])]
    model = GCN([3, 3, 2])
    with torch.no_grad():
        model.convs[0].lin.weight.copy_(torch.eye(3))
        model.convs[1].lin.weight.copy_(10 * torch.eye(2, 3))
    return model, Data(x=x, edge_index=torch.stack([leaves, leaves % 40]))


@pytest.mark.parametrize("name", ["graphmask", "pgexplainer", "subgraphx", "integrated-gradients", "occlusion"])
def test_the_one_edge_that_matters_comes_first(name):
    options = {"size": 2} if name == "subgraphx" else {}
    for found in graph.explain_nodes(*beacons(), [0, 1, 2, 3], name, **options):
        pairs, scores = found.edge_scores()
        assert pairs[scores.argmax()].tolist() == [found.node, 40 + found.node]
        assert np.sort(scores)[-2] < scores.max()


def test_graphmask_closes_what_it_can_within_its_allowance():
    model, data = beacons()
    found = graph.explain_nodes(model, data, range(40), "graphmask")
    classifier = classifier_of(model, data)
    assert (
        torch.nn.functional.kl_div(
            classifier.masked(found), classifier.log_probs[:40], log_target=True, reduction="batchmean"
        )
        < 0.03
    )
    assert np.mean([one.edge_mask for one in found]) == pytest.approx(1 / 6, abs=0.05)


def test_an_amortised_explainer_is_not_trained_again_on_a_changed_graph(trained, data, monkeypatch):
    classifier, nodes = classifier_of(trained("none"), data), np.array([44])
    changed = classifier.on(graph.Edit(add=[(44, 45)]).applied_to(classifier.graph))
    first = pgexplainer.pgexplainer(changed, nodes, 0, steps=3)[0]
    monkeypatch.setattr(amortised, "train", None)
    assert len(pgexplainer.pgexplainer(classifier, nodes, 0, steps=3)[0].edges) < len(first.edges)


@pytest.fixture(scope="module")
def small(trained, data):
    """Seven nodes, all within two hops of node 0, and the exact Shapley value of any group of them."""
    shape = nx.Graph([(0, 1), (0, 2), (0, 3), (1, 2), (1, 4), (2, 5), (3, 6)])
    edge_index = torch.tensor(list(shape.to_directed().edges)).T
    model, x = copy.deepcopy(trained("none")).requires_grad_(False), data.x[[0, 3, 4, 6, 9, 8, 12]]
    predicted, payoffs = model(x, edge_index)[0].argmax(), {}
    for others in (part for count in range(7) for part in combinations(range(1, 7), count)):
        set_masks(model, torch.isin(edge_index[0], torch.tensor([0, *others])).float(), edge_index, False)
        payoffs[frozenset(others)] = float(model(x, edge_index)[0, predicted].exp())

    def exact(group):
        members = group - {0}
        rest = 6 - len(members)
        gains = ((payoffs[some | members] - payoffs[some], len(some)) for some in payoffs if not some & members)
        return sum(gain / math.comb(rest, size) for gain, size in gains) / (rest + 1)

    return shape, classifier_of(trained("none"), Data(x, edge_index)), exact


def test_sampled_shapley_values_approach_the_exact_ones(small):
    _, classifier, exact = small
    groups = [frozenset(group) for group in ({0, 1}, {0, 2, 5}, {0, 1, 3, 4}, range(7))]
    sampled = subgraphx.Game(Copies(classifier, 0, 999, seed=0), samples=2000).shapley(groups)
    assert np.abs(sampled).max() > 0.1
    np.testing.assert_allclose(sampled, [exact(group) for group in groups], atol=0.005)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_subgraphx_finds_what_exhaustive_search_does(size, small):
    shape, classifier, exact = small
    groups = (frozenset([0, *others]) for count in range(size) for others in combinations(range(1, 7), count))
    best = max((group for group in groups if nx.is_connected(shape.subgraph(group))), key=exact)
    (found,) = subgraphx.subgraphx(classifier, np.array([0]), 0, size=size, samples=200, rollouts=20)
    assert set(found.rows.tolist()) == best


def test_zorros_noise_keeps_each_column_and_mixes_the_rows(data):
    pool = zorro.shuffled_columns(sparse_features(data.x), np.random.default_rng(0)).toarray()
    np.testing.assert_array_equal(np.sort(pool, axis=0), data.x.sort(dim=0)[0])
    assert abs(np.corrcoef(pool.ravel(), data.x.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize("defense", ["none", "gnnguard"])
def test_zorro_chooses_as_a_plain_greedy_search_on_the_same_noise(defense, trained, data):
    classifier = classifier_of(trained(defense), data)
    copies = Copies(classifier, 44, 5, seed=0)
    pool = zorro.shuffled_columns(classifier.graph.features, np.random.default_rng(0))
    order = zorro.Distortion(classifier, copies, pool, 5).candidates()
    plain = PlainDistortion(trained(defense), data.x, data.edge_index, np.arange(60), copies, pool, order)
    sizes, chosen = (len(copies.nodes), 24), [{order[0][0]}, {order[1][0]}]

    def fidelity(sets):
        return plain.fidelity(*(np.isin(np.arange(size), list(own)) for size, own in zip(sizes, sets, strict=True)))

    while fidelity(chosen)[0] < 1:
        nodes, columns = ([one for one in own if one not in had][:3] for own, had in zip(order, chosen, strict=True))
        steps = [[chosen[0] | {one}, chosen[1]] for one in nodes] + [[chosen[0], chosen[1] | {one}] for one in columns]
        chosen = max(steps, key=fidelity)
    (found,) = zorro.zorro(classifier, np.array([44]), 0, tau=1, samples=5, choices=3, growth=0)
    assert len(chosen[0]) + len(chosen[1]) > 2
    assert found.rows.tolist() == sorted(copies.nodes[list(chosen[0])])
    np.testing.assert_array_equal(found.feature_mask, np.isin(found.cells[:, 1], list(chosen[1])))


@pytest.mark.parametrize(("binary", "tolerance"), [(True, 1e-4), (False, 0.02)])
def test_graphlime_equals_a_lasso_on_the_gaussian_kernels(binary, tolerance, trained):
    data = awkward_graph(binary)
    x, outputs = data.x[:40].double().numpy(), trained("none")(data.x, data.edge_index)[:40].detach().exp().numpy()
    centring = np.eye(40) - 1 / 40

    def kernel(values, width):
        centred = centring @ np.exp(-((values - values[:, None]) ** 2).sum(axis=2) / (0.2 * width)) @ centring
        return centred.ravel() / np.linalg.norm(centred)

    kernels = np.column_stack([kernel(column[:, None], 24) for column in x.T])
    lasso = Lasso(0.1, fit_intercept=False, positive=True, tol=1e-10).fit(40 * kernels, 40 * kernel(outputs, 3))
    assert np.count_nonzero(lasso.coef_) > 3
    np.testing.assert_allclose(hsic_lasso(sparse_features(data.x[:40]), outputs, 0.1), lasso.coef_, atol=tolerance)


def test_graphlime_shares_the_weight_of_equal_features(data):
    x, outputs = data.x[:40, [0, 1, 2, 0]], np.eye(3)[data.y[:40]]
    weights = hsic_lasso(sparse_features(x), outputs, 0.01)
    assert weights[0] == pytest.approx(weights[3])
    assert 2 * weights[0] == pytest.approx(hsic_lasso(sparse_features(x[:, :3]), outputs, 0.01)[0], rel=1e-3)
    assert weights[0] > 0
