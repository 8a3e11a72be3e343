"""Chen et al., Fast Gradient Attack on Network Embedding (2018): FGSM for edges."""

import numpy as np
import torch

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.relaxed import FAINT, relax
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.threat import Target, attack


@attack(sees=["model"], changes=["edges"])
def fga(target: Target, classifier: Classifier, rng: np.random.Generator) -> Edit:
    """Flip the target's edge with the steepest gradient, and take the gradient again.

    It climbs the margin, not the paper's cross-entropy, whose gradient vanishes on confident nodes.
    """
    partners, log_probs = relax(classifier, target.node)
    flipped = torch.zeros(len(partners), dtype=torch.bool)
    for _ in range(min(target.edge_budget, len(partners))):
        flips = torch.where(flipped, 1.0, FAINT).requires_grad_()
        (gradient,) = torch.autograd.grad(target.margin(log_probs(flips)), flips)
        steepest, partner = gradient.masked_fill(flipped, 0).max(dim=0)
        if steepest <= 0:
            break
        flipped[partner] = True
    return target.flip(partners[flipped.numpy()])
