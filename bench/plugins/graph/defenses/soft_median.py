"""Geisler et al., Robustness of Graph Neural Networks at Scale (NeurIPS 2021)."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import PLAIN, FieldsOnly, Overlay
from bench.plugins.graph.compute.sparse import Sparse, row_softmax
from bench.plugins.graph.defenses.convolutions import convolutions_of
from bench.plugins.graph.models.gcn import normalised
from bench.plugins.graph.training import Recipe

_TIE = 1e-5
_TINY = 1e-12


def soft_median(recipe: Recipe, *, temperature: Annotated[float, (1e-3, 1e9)] = 0.5) -> Recipe:
    """Weigh each message down by its distance from the median of a node's messages.

    The paper's best model also diffuses the graph by personalised PageRank first; this one does not.
    """
    return replace(recipe, network=SoftMedianGCN(convolutions_of(recipe), temperature))


class SoftMedianGCN(FieldsOnly):
    def __init__(self, convs: list[Any], temperature: float) -> None:
        super().__init__(len(convs))
        self.weights = nn.ParameterList(conv.lin.weight for conv in convs)
        self.biases = nn.ParameterList(conv.bias for conv in convs)
        self.temperature = temperature

    def projection(self) -> Tensor:
        return self.weights[0].T

    def outputs(self, fields: Fields, projected: Tensor, overlay: Overlay = PLAIN) -> list[Tensor]:
        outputs: list[Tensor] = []
        matrix = None
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            mapped = outputs[-1].relu() @ weight.T if depth else projected
            matrix = normalised(fields, depth, overlay, matrix)
            pattern, rows = matrix.pattern, matrix.pattern.rows
            messages = mapped.index_select(0, pattern.columns)
            medians = messages.gather(0, median_slots(matrix, messages))
            distances = ((messages - medians.index_select(0, rows)).square().sum(dim=1) + _TINY).sqrt()
            shares = row_softmax(pattern, -distances / (self.temperature * mapped.shape[1] ** 0.5), matrix.values)
            robust = Sparse(pattern, shares * pattern.row_sums(matrix.values).index_select(0, rows))
            outputs.append(overlay.masked(robust, depth) @ mapped + bias)
        return outputs


def median_slots(matrix: Sparse, messages: Tensor) -> Tensor:
    """For each row and dimension, the slot of the lowest message that has half of the row's weight at or below it."""
    parts = messages.detach().T, matrix.values.detach().double(), matrix.pattern.rows, matrix.pattern.starts
    # NumPy is quicker on the CPU, and on a card torch takes the same calls.
    xp: Any = np if messages.is_cpu else torch
    arrays: Any = (np.ascontiguousarray(part.numpy()) if xp is np else part.contiguous() for part in parts)
    values, weights, rows, starts = arrays
    bits = values.view(xp.int32)
    # Whole numbers that order as (row, value) do, so that one sort serves all rows.
    order = ((rows << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF))).argsort()
    bounds = xp.concatenate([weights[:1] * 0, weights.cumsum(0)])[starts]
    halves = bounds[:-1] + xp.diff(bounds) * (0.5 - _TIE)
    return torch.as_tensor(xp.stack([own[xp.searchsorted(weights[own].cumsum(0), halves)] for own in order], 1))
