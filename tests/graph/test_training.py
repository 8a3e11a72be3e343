import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch.nn.functional import nll_loss

from bench.core.errors import ContractError
from bench.plugins import graph
from bench.plugins.graph.defenses.adv_training import adv_training
from bench.plugins.graph.defenses.gnnguard import gnnguard
from bench.plugins.graph.defenses.jaccard import jaccard
from bench.plugins.graph.defenses.none import none
from bench.plugins.graph.models.gcn import gcn
from bench.plugins.graph.training import fit
from tests.graph.samples import classifier_of

NODES = np.arange(40)


def clean_loss(network, data, x=None):
    return nll_loss(network(data.x if x is None else x, data.edge_index)[NODES], data.y[NODES])


def fgsm_loss(network, data):
    x = data.x.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(clean_loss(network, data, x), x)
    return (clean_loss(network, data) + clean_loss(network, data, data.x + 0.01 * gradient.sign())) / 2


@pytest.mark.parametrize(("defense", "loss"), [(none, clean_loss), (adv_training, fgsm_loss), (gnnguard, clean_loss)])
def test_sparse_training_equals_a_plain_pyg_loop(defense, loss, data):
    torch.manual_seed(0)
    recipe = replace(defense(gcn(24, 3)), epochs=20, lr=0.01)
    reference = copy.deepcopy(recipe.network)
    optimizer = torch.optim.Adam(reference.parameters(), 0.01)
    for _ in range(20):
        optimizer.zero_grad()
        loss(reference, data).backward()
        optimizer.step()
    classifier = fit(recipe, graph.Graph.from_pyg(data), NODES)
    assert classifier.model.tuned
    torch.testing.assert_close(classifier.log_probs, reference(data.x, data.edge_index), atol=1e-4, rtol=0)


def test_jaccard_keeps_the_edges_that_scipy_finds_similar(data):
    similarity = 1 - cdist(data.x != 0, data.x != 0, "jaccard")
    classifier = fit(jaccard(gcn(24, 3, epochs=1), threshold=0.21), graph.Graph.from_pyg(data), NODES)
    assert 0 < classifier.kept.mean() < 1
    np.testing.assert_array_equal(classifier.kept, similarity[tuple(data.edge_index)] >= 0.21)


def test_gnnguard_follows_the_papers_formula(trained, data):
    network = trained("gnnguard")
    adjacency = torch.zeros(60, 60).index_put(tuple(data.edge_index.flip(0)), torch.tensor(1.0)).fill_diagonal_(0)
    hidden, weights = data.x, None
    for conv in network.convs:
        similarity = adjacency * torch.cosine_similarity(hidden[:, None], hidden[None], dim=2)
        similarity[similarity < 0.1] = 0
        count = (similarity > 0).sum(dim=1, keepdim=True)
        fresh = (similarity / similarity.sum(dim=1, keepdim=True)).nan_to_num() * count / (count + 1)
        fresh += torch.diag(1 / (count[:, 0] + 1))
        memory = network.memory.sigmoid()
        weights = fresh if weights is None else memory * weights + (1 - memory) * fresh
        output = weights @ conv.lin(hidden) + conv.bias
        hidden = output.relu()
    torch.testing.assert_close(classifier_of(network, data).log_probs, output.log_softmax(dim=1))


def test_training_is_seeded_and_leaves_the_global_generator_alone(data):
    state = torch.get_rng_state()
    first, again, other = (graph.train(data, seed=seed)(data.x, data.edge_index) for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_labels_outside_the_training_nodes_do_not_matter(data):
    data = data.clone()
    data.train_mask = torch.arange(60) < 40
    before = graph.train(data, defense="adv-training")(data.x, data.edge_index)
    data.y[40:] = 0
    assert torch.equal(graph.train(data, defense="adv-training")(data.x, data.edge_index), before)


@pytest.mark.parametrize(
    ("defense", "message"),
    [
        (lambda recipe: None, "must return a Recipe"),
        (lambda recipe: replace(recipe, loss=lambda training: training.loss() * torch.nan), "nan in epoch 1"),
        (lambda recipe: replace(recipe, keep_edges=lambda a, b: np.ones(3, bool)), "one truth value for each"),
        (lambda recipe: replace(recipe, network=gcn(24, 2).network), "nodes × classes"),
    ],
)
def test_a_broken_defense_is_told_what_is_wrong(defense, message, data):
    with pytest.raises(ContractError, match=message):
        graph.train(data, defense=defense)


def test_training_nodes_may_be_a_mask_or_numbers(data):
    masked, numbered = (
        data.clone().update({"train_mask": nodes}) for nodes in (torch.arange(60) >= 40, torch.arange(40, 60))
    )
    assert torch.equal(*(graph.train(one)(data.x, data.edge_index) for one in (masked, numbered)))
