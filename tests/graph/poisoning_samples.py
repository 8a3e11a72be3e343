"""Graphs to poison, DeepRobust's view of our models, and the training behind the published accuracies."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from bench.core.errors import Unavailable
from bench.plugins.graph.compute.network import in_mode
from bench.plugins.graph.deeprobust_support import adjacency_of, deeprobust_graph
from bench.plugins.graph.graph import Graph, Split, sparse_features
from bench.plugins.graph.models.gcn import gcn
from bench.plugins.graph.poisoning.contract import Exposed
from bench.plugins.graph.poisoning.published import metattack_published
from bench.plugins.graph.threat import Target
from bench.plugins.graph.training import fit

# Jin et al. (KDD 2020), Table 2, from a transcription: mean accuracy on Cora by the share of edges flipped.
PUBLISHED = {
    "none": {"0": 0.8350, "0.05": 0.7655, "0.1": 0.7039, "0.15": 0.6510, "0.2": 0.5956, "0.25": 0.4753},
    "jaccard-light": {"0": 0.8205, "0.05": 0.7913, "0.1": 0.7516, "0.15": 0.7103, "0.2": 0.6571, "0.25": 0.6082},
}


def communities(nodes=120, features=30, seed=0):
    """Three classes, in which the edges say more than the features. A quarter of the nodes is for training."""
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % 3
    x = rng.random((nodes, features)) < np.where(np.arange(features) % 3 == labels[:, None], 0.3, 0.12)
    linked = np.triu(rng.random((nodes, nodes)) < np.where(labels == labels[:, None], 7, 0.5) / nodes, 1)
    linked[np.arange(nodes - 3), np.arange(3, nodes)] = True
    graph = Graph(sparse_features(torch.tensor(x)), np.argwhere(linked | linked.T).T, labels, class_count=3)
    train, test = (np.sort(part) for part in np.split(rng.permutation(nodes), [nodes // 4]))
    return graph, Split(train, train[:0], test, test)


def trained_on(graph, split, seed=0, **options):
    torch.manual_seed(seed)
    return fit(gcn(graph.feature_count, graph.class_count, **options), graph, split.train)


def correct(classifier):
    return classifier.log_probs.argmax(dim=1).numpy() == classifier.graph.labels


def pairs_in(edit):
    return {tuple(sorted(pair)) for pair in np.concatenate([edit.add, edit.remove]).tolist()}


def degree_target(graph, node):
    nowhere = np.zeros((0, 2), np.int64)
    return Target(graph, int(node), int(graph.labels[node]), nowhere[:, 0], nowhere, len(graph.neighbours(node)), 0)


def deeprobust_or_skip():
    try:
        return deeprobust_graph()
    except Unavailable as error:
        pytest.skip(str(error))


def peer_gcn(network, graph, **options):
    """DeepRobust's GCN with our weights, as if it had been fitted to the graph."""
    deeprobust = deeprobust_graph()
    hidden = len(network.convs[0].bias)
    peer = deeprobust.defense.GCN(graph.feature_count, hidden, graph.class_count, device="cpu", **options)
    for layer, conv in zip((peer.gc1, peer.gc2), network.convs, strict=True):
        layer.weight.data, layer.bias.data = conv.lin.weight.detach().T.contiguous(), conv.bias.detach().clone()
    with torch.no_grad():
        peer.output = peer.predict(csr_matrix(graph.features), adjacency_of(graph))
    return peer


def peer_evasion(name, peer, target, train):
    """The edit that DeepRobust's `Nettack` or `FGA` makes for one target."""
    graph = target.graph
    attack = getattr(deeprobust_graph().targeted_attack, name)(peer, nnodes=graph.node_count)
    given = csr_matrix(graph.features), adjacency_of(graph), graph.labels
    attack.attack(*given, *([train] if name == "FGA" else []), target.node, target.edge_budget, verbose=False)
    return Exposed(graph, train, train, 0).changing_to(attack.modified_adj)


def published_graph(graph, split, rate):
    return graph if rate == "0" else metattack_published(Exposed.of(graph, split, rate), None).applied_to(graph)


def accuracy_as_published(graph, split, defense, seed):
    """Our GCN and defense, trained as Jin et al. train theirs.

    Adam at 0.01 with weight decay 5e-4, dropout 0.5 on the hidden layer, and the epoch that DeepRobust keeps: the last
    to set a record in validation loss or accuracy.
    """
    torch.manual_seed(seed)
    recipe = defense(gcn(graph.feature_count, graph.class_count, lr=0.01, weight_decay=5e-4))
    network, labels, records, kept = (
        recipe.network,
        torch.tensor(graph.labels[split.validation]),
        np.full(2, -np.inf),
        {},
    )

    def loss(training):
        with torch.no_grad(), in_mode(network, False):
            log_probs = training.log_probs()[split.validation]
        scores = [-torch.nn.functional.nll_loss(log_probs, labels).item(), (log_probs.argmax(1) == labels).sum().item()]
        if (scores > records).any():
            np.maximum(records, scores, out=records)
            kept.update(copy.deepcopy(network.state_dict()))
        with network.convs[1].lin.register_forward_pre_hook(lambda _, hidden: torch.dropout(hidden[0], 0.5, True)):
            return training.loss()

    last = fit(replace(recipe, loss=loss), graph, split.train)
    network.load_state_dict(kept)
    return correct(last.on(graph))[split.test].mean()
