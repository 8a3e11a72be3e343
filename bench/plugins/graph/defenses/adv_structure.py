"""Xu et al., Topology Attack and Defense for Graph Neural Networks (IJCAI 2019)."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from bench.core.errors import NotApplicable
from bench.plugins.graph.compute.relaxed import FAINT
from bench.plugins.graph.edit import both_ways
from bench.plugins.graph.training import Recipe, Training


def adv_structure(recipe: Recipe, *, budget: Annotated[float, (0, 1)] = 0.05) -> Recipe:
    """Train equally on the graph and on a copy with its most harmful edges flipped, anew in each epoch.

    The paper runs PGD over all pairs of nodes. This takes one gradient over the edges and twice as
    many random pairs, flips the `budget` share of edges, and keeps the clean loss beside it.
    """

    def loss(training: Training) -> Tensor:
        wider, presence = attacked(training, budget)
        return (training.loss() + wider.loss(presence=presence)) / 2

    return replace(recipe, loss=loss)


def attacked(training: Training, budget: float) -> tuple[Training, Tensor]:
    """The training on a graph with candidate edges added, and which of its edges exist after the attack."""
    graph = training.graph
    if not graph.undirected:
        raise NotApplicable("it needs an undirected graph")
    own = graph.edges.shape[1]
    drawn = np.sort(torch.randint(graph.node_count, (own, 2)).numpy(), axis=1)
    drawn = drawn[np.unique(graph.edge_keys(drawn.T), return_index=True)[1]]
    drawn = drawn[(drawn[:, 0] != drawn[:, 1]) & ~graph.linked(drawn)]
    wider = training.on(graph.with_edges(np.ones(own, bool), both_ways(drawn).T))
    exists = torch.arange(wider.graph.edges.shape[1], device=training.device) < own
    presence = torch.where(exists, 1.0, FAINT).requires_grad_()
    (gradient,) = torch.autograd.grad(wider.loss(presence=presence), presence)
    pairs, pair = wider.graph.undirected_pairs(np.arange(len(exists)))
    harm = np.bincount(pair, torch.where(exists, -gradient, gradient).cpu().numpy()) * (pairs[:, 0] != pairs[:, 1])
    flips = np.argsort(-harm, kind="stable")[: min(round(budget * own / 2), np.count_nonzero(harm > 0))]
    return wider, (exists ^ torch.from_numpy(np.isin(pair, flips)).to(training.device)).float()
