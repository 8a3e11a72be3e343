"""Xu et al., Topology Attack and Defense for Graph Neural Networks (IJCAI 2019)."""

from typing import Annotated

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.relaxed import FAINT, relax
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.threat import Target, attack


@attack(sees=["model"], changes=["edges"])
def pgd(
    target: Target,
    classifier: Classifier,
    rng: np.random.Generator,
    *,
    steps: Annotated[int, (1, 100_000)] = 20,
    lr: Annotated[float, (1e-9, 1e9)] = 2.0,
    samples: Annotated[int, (0, 100_000)] = 20,
) -> Edit:
    """Projected gradient ascent on the probabilities of flipping the target's edges, then the best of some draws.

    The paper attacks all test nodes through all edges. For one node, this one climbs its margin,
    scales each gradient to a largest entry of 1, and also tries each step's likeliest flips.
    """
    partners, log_probs = relax(classifier, target.node)
    budget = min(target.edge_budget, len(partners))
    if not budget:
        return Edit()
    flips, tried = torch.full((len(partners),), FAINT), []
    for step in range(steps):
        (gradient,) = torch.autograd.grad(target.margin(log_probs(flips.requires_grad_())), flips)
        flips = project(flips.detach() + lr / (step + 1) ** 0.5 * gradient / gradient.abs().max().clamp(1e-30), budget)
        likeliest = flips.topk(budget)
        tried.append(likeliest.indices[likeliest.values > FAINT].numpy())
    tried += [np.flatnonzero(rng.random(len(partners)) < flips.numpy()) for _ in range(samples)]
    distinct = dict.fromkeys(tuple(sorted(chosen)) for chosen in tried if len(chosen) <= budget)
    edits = [target.flip(partners[list(chosen)]) for chosen in distinct]
    return edits[target.margin(classifier.edited(np.full(len(edits), target.node), edits)).argmax()]


def project(flips: Tensor, budget: int) -> Tensor:
    """The nearest point with entries in [0, 1] that sum to the budget at most."""
    values = flips.numpy()
    values = values[values > 0]

    def excess(shift: float) -> float:
        return float(np.clip(values - shift, 0, 1).sum()) - budget

    return (flips - (brentq(excess, 0, values.max(), xtol=1e-5) if excess(0) > 0 else 0)).clamp(0, 1)
