"""Ying et al., GNNExplainer (NeurIPS 2019), as PyG computes it with an edge mask and a mask for each feature."""

import math
from typing import Annotated, NamedTuple

import torch
from torch import Tensor

from bench.plugins.graph.compute.batch import Batch
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Floats, Ints

_Weight = Annotated[float, (0, 1e6)]
_FEATURE_SPREAD = 0.1
_OPEN = 30.0
"""A logit whose sigmoid is exactly 1, with no gradient."""


class Penalties(NamedTuple):
    """The edge size is a sum over the mask; the others are means."""

    edge_size: float
    edge_entropy: float
    feature_size: float
    feature_entropy: float


def gnnexplainer(
    classifier: Classifier,
    nodes: Ints,
    seed: int,
    *,
    epochs: Annotated[int, (1, 1_000_000)] = 100,
    lr: Annotated[float, (1e-9, 10)] = 0.01,
    edge_size: _Weight = 0.005,
    edge_entropy: _Weight = 1.0,
    feature_size: _Weight = 1.0,
    feature_entropy: _Weight = 0.1,
) -> list[Explanation]:
    """Learn small, nearly binary masks on edges and features that keep the predicted class."""
    penalties = Penalties(edge_size, edge_entropy, feature_size, feature_entropy)
    found = []
    for batch in classifier.batches(nodes):
        found += batch.explanations(learn_masks(batch, initial_logits(batch, seed), epochs, lr, penalties))
    return found


def initial_logits(batch: Batch, seed: int) -> Tensor:
    logits = torch.special.ndtri(batch.fields.tensor(batch.noise(seed)))
    logits[: batch.sizes[0]] *= _FEATURE_SPREAD
    logits[batch.sizes[0] :] *= math.sqrt(2 / batch.fields.graph.node_count)
    return logits


@torch.enable_grad()
def learn_masks(batch: Batch, start: Tensor, epochs: int, lr: float, penalties: Penalties) -> Floats:
    """Every target has its own loss, and Adam works entry by entry, so targets do not affect each other."""
    logits = start.clone()
    logits[batch.loops] = _OPEN
    classes = batch(torch.ones_like(logits)).argmax(dim=1)
    optimizer = torch.optim.Adam([logits], lr, fused=True)

    def step(penalty: tuple[Tensor, Tensor] | None) -> Tensor:
        mask = logits.sigmoid().requires_grad_()
        loss = torch.nn.functional.nll_loss(batch(mask), classes, reduction="sum")
        (gradient,) = torch.autograd.grad(loss, mask)
        if penalty:
            # The slope of a mask value's entropy is minus its logit.
            gradient.add_(penalty[0]).addcmul_(penalty[1], logits, value=-1)
        logits.grad = torch.ops.aten.sigmoid_backward(gradient, mask.detach())
        optimizer.step()
        return logits.grad

    # The first step has no penalty, and the entries that it moves are all that count.
    support = step(None) != 0
    penalty = _penalty_weights(batch, support, penalties)
    for _ in range(epochs - 1):
        step(penalty)
    return (logits.sigmoid() * support).cpu().numpy()


def _penalty_weights(batch: Batch, support: Tensor, penalties: Penalties) -> tuple[Tensor, Tensor]:
    """Each entry's weight in its target's size and entropy penalties."""
    sizes, entropies = [], []
    kinds = zip(batch.fields.tensor(batch.owners).split(batch.sizes), support.split(batch.sizes), strict=True)
    for on_edges, (owners, counted) in enumerate(kinds):
        share = counted / torch.bincount(owners[counted], minlength=len(batch.targets)).clamp(min=1)[owners]
        sizes.append(penalties.edge_size * counted if on_edges else penalties.feature_size * share)
        entropies.append(share * (penalties.edge_entropy if on_edges else penalties.feature_entropy))
    return torch.cat(sizes), torch.cat(entropies)
