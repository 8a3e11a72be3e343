"""What the explainers that read gradients share."""

import numpy as np
import torch
from torch import Tensor

from bench.plugins.graph.compute.batch import Batch
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Floats


def slope(output: Tensor, mask: Tensor) -> Floats:
    """The gradient of the output's sum, which is zero for a model that ignores the mask."""
    if not output.requires_grad:
        return np.zeros(mask.shape, np.float32)
    return torch.autograd.grad(output.sum(), mask, materialize_grads=True)[0].numpy()


@torch.enable_grad()
def slope_at(classifier: Classifier, batch: Batch, level: float) -> Floats:
    """Of each target's log-probability of its predicted class, where all its masks have that value."""
    mask = torch.full((sum(batch.sizes),), level)
    mask[batch.loops] = 1
    predicted = classifier.log_probs[batch.targets].argmax(dim=1, keepdim=True)
    return slope(batch(mask.requires_grad_()).gather(1, predicted), mask)


def attributed(batch: Batch, amounts: Floats) -> list[Explanation]:
    """From an amount for each entry of the mask."""
    return [
        Explanation(one.graph, one.node, one.edges, scaled(one.edge_mask), one.rows, scaled(one.feature_mask))
        for one in batch.explanations(amounts)
    ]


def scaled(amounts: np.ndarray) -> Floats:
    """Over the largest. What speaks against the predicted class scores 0."""
    return (amounts.clip(min=0) / (amounts.max(initial=0) or 1)).astype(np.float32)
