"""An outside package's plugins, sound and unsound."""

from dataclasses import replace

import numpy as np
import torch

from bench.plugins import graph
from tests.graph.samples import awkward_graph


def tiny():
    return awkward_graph()


def one_way():
    data = awkward_graph()
    data.edge_index = data.edge_index[:, ::2]
    return data


def decay(recipe, weight_decay=0.01):
    """Shrink the weights."""
    return replace(recipe, weight_decay=weight_decay)


def nan_masks(classifier, nodes, seed):
    return [graph.Explanation.from_masks(classifier.graph, node, node_mask=[[np.nan]]) for node in nodes]


def short_masks(classifier, nodes, seed):
    return [graph.Explanation.from_masks(classifier.graph, node, edge_mask=[0.5]) for node in nodes]


def scribbler(classifier, nodes, seed):
    classifier.graph.features.data[0] += 1
    return [graph.Explanation.from_masks(classifier.graph, node) for node in nodes]


@graph.attack(sees=["label"], changes=["edges"])
def overspender(target, oracle, rng):
    return target.flip([node for node in range(59) if node != target.node])


@graph.attack(sees=["label"], changes=["edges"])
def prober(target, oracle, rng):
    oracle.ask([target.flip([node for node in range(59) if node != target.node])], "label")
    return graph.Edit()


@graph.attack(sees=["label"], changes=["edges"])
def chatterer(target, oracle, rng):
    try:
        while True:
            oracle.ask([graph.Edit()], "label")
    except Exception:
        return graph.Edit()


@graph.attack(sees=["label"], changes=["edges"])
def peeker(target, oracle, rng):
    oracle.ask([graph.Edit()], "scores")
    return graph.Edit()


@graph.attack(changes=["edges"])
def repainter(target, oracle, rng):
    return graph.Edit(cells=[(target.node, 0)], values=[1])


@graph.attack(sees=["model"], changes=["edges"])
def saboteur(target, classifier, rng):
    with torch.no_grad():
        next(classifier.model.network.parameters()).add_(1)
    return graph.Edit()


def undeclared(target, oracle, rng):
    return graph.Edit()


@graph.attack(changes=["edges"])
def idler(target, oracle, rng):
    assert (target.graph.labels == -1).all()
    return graph.Edit()
