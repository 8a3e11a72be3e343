"""Each built-in model's code for receptive fields, against its PyG layers on the whole graph."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import GCN as PygGCN
from torch_geometric.utils import get_embeddings

from bench.plugins import graph
from bench.plugins.graph.compute.cleaning import Cleaned
from bench.plugins.graph.defenses.jaccard import jaccard
from bench.plugins.graph.models.gat import gat, gat_3
from bench.plugins.graph.models.gcn import gcn, gcn_3
from bench.plugins.graph.models.gin import gin
from bench.plugins.graph.models.sage import sage, sage_3
from tests.graph.networks import LOCAL, LogSoftmax
from tests.graph.samples import HUB, ISOLATED, LOOPED, assert_pygs_masks, assert_relaxation_is_exact, classifier_of
from tests.graph.test_edits import assert_edits_equal_whole_graph, random_edit


@pytest.mark.parametrize(("model", "hops"), [(gcn_3, 3), (gat, 2), (gat_3, 3), (sage, 2), (sage_3, 3), (gin, 2)])
def test_a_model_gives_pygs_answers_on_fields(model, hops, data):
    network = graph.train(data, partial(model, epochs=30, lr=0.01))
    classifier = classifier_of(network, data)
    assert (classifier.model.tuned, classifier.model.hops) == (True, hops)
    assert (classifier.log_probs.argmax(dim=1) == data.y).float().mean() > 0.8
    assert_pygs_masks(network, data, [LOOPED, ISOLATED, 44], epochs=10)
    assert_edits_equal_whole_graph(network, data, [HUB, LOOPED, ISOLATED, *range(2, 60, 4)])
    assert_relaxation_is_exact(classifier)


@pytest.mark.parametrize("build", [lambda *sizes: gat_3(*sizes).network, LOCAL["gcn-3-norm-skips"][0]])
def test_each_layer_has_its_output_and_takes_its_own_mask(build, data):
    torch.manual_seed(0)
    network = build(24, 3).eval()
    classifier = classifier_of(network, data)
    torch.testing.assert_close(classifier.embeddings, get_embeddings(network, data.x, data.edge_index))
    masks = torch.rand(3, data.num_edges)
    for conv, mask in zip(network.convs, masks, strict=True):
        set_masks(conv, mask, data.edge_index, apply_sigmoid=False)
    (batch,) = classifier.batches(np.arange(60))
    on_slots = torch.where(torch.from_numpy(batch.fields.edges < 0), 1, masks[:, batch.fields.edges])
    expected = network(data.x, data.edge_index).log_softmax(dim=1)
    torch.testing.assert_close(batch.forward(torch.ones(batch.sizes[0]), on_slots), expected, atol=1e-5, rtol=1e-4)


@pytest.fixture
def weighted(data):
    torch.manual_seed(0)
    return data.clone().update({"edge_weight": 0.2 + 3 * torch.rand(data.num_edges)})


@pytest.mark.parametrize("build", [lambda: gcn(24, 3).network, lambda: PygGCN(24, 8, 3, 3)])
def test_edge_weights_reach_the_model_on_receptive_fields(build, weighted):
    network = build().eval()
    assert classifier_of(network, weighted).model.locality.degrees
    assert_pygs_masks(network, weighted, [LOOPED, ISOLATED, 44], LogSoftmax(network), epochs=10)
    assert_relaxation_is_exact(classifier_of(network, weighted))


def test_edges_keep_their_weights_through_edits_and_filters(weighted):
    network = Cleaned(gcn(24, 3).network, jaccard(gcn(24, 3), threshold=0.2).keep_edges).eval()
    table = torch.ones(60, 60).index_put(tuple(weighted.edge_index), weighted.edge_weight)
    rng = np.random.default_rng(0)
    cases = [random_edit(weighted, node, rng) for node in range(60)]
    expected = [network(x, edges, table[tuple(edges)])[node] for node, (_, x, edges) in enumerate(cases)]
    found = classifier_of(network, weighted).edited(np.arange(60), [edit for edit, _, _ in cases])
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-5, rtol=1e-4)


def test_training_uses_the_edge_weights(weighted):
    recipe = gcn(24, 3, epochs=10, lr=0.01)
    reference, weighted.train_mask = copy.deepcopy(recipe.network), torch.arange(60) < 40
    optimizer = torch.optim.Adam(reference.parameters(), 0.01)
    inputs = weighted.x, weighted.edge_index, weighted.edge_weight
    for _ in range(10):
        optimizer.zero_grad()
        torch.nn.functional.nll_loss(reference(*inputs)[:40], weighted.y[:40]).backward()
        optimizer.step()
    trained = graph.train(weighted, lambda *_: replace(recipe))
    torch.testing.assert_close(trained(*inputs), reference(*inputs), atol=1e-4, rtol=0)
