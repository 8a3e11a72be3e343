"""Geisler et al., Robustness of Graph Neural Networks at Scale (NeurIPS 2021), through PyG's implementation.

PyG samples flips from all pairs of nodes, of which next to none reach one target. So it is given a
small, empty graph in which each possible edge stands for one flip at the target.
"""

import math
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.relaxed import Relaxed, relax
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.threat import Target, attack

with warnings.catch_warnings(action="ignore"):
    from torch_geometric.contrib.nn import GRBCDAttack, PRBCDAttack

_Count = Annotated[int, (1, 10_000_000)]


@attack(sees=["model"], changes=["edges"])
def prbcd(
    target: Target,
    classifier: Classifier,
    rng: np.random.Generator,
    *,
    block_size: _Count = 1000,
    epochs: _Count = 15,
    lr: Annotated[float, (1e-9, 1e9)] = 1.0,
) -> Edit:
    """Projected gradient ascent on a block of the target's flips that is resampled at each step."""

    def build(model: _StandIn, **options: Any) -> nn.Module:
        # PyG multiplies the rate by budget / nodes.
        rate = lr * model.size / target.edge_budget
        return PRBCDAttack(model, epochs=epochs, epochs_resampling=math.ceil(0.8 * epochs), lr=rate, **options)

    return _run(build, target, classifier, rng, block_size)


@attack(sees=["model"], changes=["edges"])
def grbcd(target: Target, classifier: Classifier, rng: np.random.Generator, *, block_size: _Count = 10_000) -> Edit:
    """Greedily take the steepest flip of a random block of the target's flips."""
    return _run(GRBCDAttack, target, classifier, rng, block_size)


class _StandIn(nn.Module):
    def __init__(self, relaxed: Relaxed, budget: int) -> None:
        super().__init__()
        self.relaxed = relaxed
        self.size = math.isqrt(max(len(relaxed.partners), 4 * budget)) + 2

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        flips = torch.zeros(self.size**2).index_add(0, self.flip_of(edge_index), edge_weight)
        return self.relaxed.log_probs(flips[: len(self.relaxed.partners)])

    def flip_of(self, edge_index: Tensor) -> Tensor:
        """Numbers the pairs of different nodes. Those past the last partner stand for nothing."""
        row, column = edge_index
        return row * (self.size - 1) + column - (column > row).long()


def _run(
    build: Callable[..., Any], target: Target, classifier: Classifier, rng: np.random.Generator, block_size: int
) -> Edit:
    relaxed, budget = relax(classifier, target.node), target.edge_budget
    if not (budget and len(relaxed.partners)):
        return Edit()
    model = _StandIn(relaxed, budget)
    method = build(
        model,
        block_size=max(block_size, 4 * budget),
        loss=lambda log_probs, *_: target.margin(log_probs),
        is_undirected=False,
        log=False,
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        edges, _ = method.attack(torch.zeros(model.size, 1), torch.zeros(2, 0, dtype=torch.long), None, budget)
    flips = model.flip_of(edges).numpy()
    return target.flip(relaxed.partners[flips[flips < len(relaxed.partners)]])
