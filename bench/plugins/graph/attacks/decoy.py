"""An attack on the explanation, in the setting of Li et al., Explainable Graph Neural Networks Under Fire (2024).

Theirs follows the explainer's gradients. This one asks only for scores, and needs no explainer.
"""

import numpy as np
import torch

from bench.core.oracle import Oracle
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.graph import Ints
from bench.plugins.graph.threat import Target, attack

_CHECKS = 5


@attack(sees=["scores"], changes=["edges"], aim="explanation", control="random-decoy")
def decoy(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """Join the target to the strangers that speak most for its label, so that they take over its explanation."""
    graph, strangers = target.graph, _strangers(target)
    profile = graph.features[np.append(graph.neighbours(target.node), target.node)].sum(axis=0)
    likeness = (graph.features @ profile)[strangers]
    count = max(oracle.remaining - _CHECKS, 0) if target.edge_budget else 0
    tried = strangers[np.lexsort((rng.random(len(strangers)), -likeness))][:count]
    if len(tried):
        scores = oracle.ask([target.flip([partner]) for partner in tried], "scores")
        tried = tried[target.margin(torch.from_numpy(scores)).argsort(stable=True).numpy()]
    return _keeping_the_label(target, oracle, tried)


@attack(sees=["scores"], changes=["edges"], aim="explanation")
def random_decoy(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """The control: join the target to random strangers, as many as leave its label alone."""
    return _keeping_the_label(target, oracle, rng.permutation(_strangers(target)))


def _strangers(target: Target) -> Ints:
    return np.setdiff1d(np.arange(target.graph.node_count), target.field_nodes)


def _keeping_the_label(target: Target, oracle: Oracle[Edit], partners: Ints) -> Edit:
    count = min(target.edge_budget, len(partners))
    while count and oracle.remaining:
        if oracle.ask([edit := target.flip(partners[:count])], "scores")[0].argmax() == target.label:
            return edit
        count //= 2
    return Edit()
