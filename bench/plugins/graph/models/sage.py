"""GraphSAGE of Hamilton, Ying and Leskovec (NeurIPS 2017), with the mean over all neighbours."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import SAGEConv

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import Overlay
from bench.plugins.graph.compute.sparse import Sparse
from bench.plugins.graph.models.layered import Layered
from bench.plugins.graph.models.parameters import Decay, Epochs, Rate, Width
from bench.plugins.graph.training import Recipe


class SAGE(Layered):
    input_loops = True

    def __init__(self, widths: list[int]) -> None:
        super().__init__(SAGEConv(inner, outer) for inner, outer in pairwise(widths))

    def linear(self, conv: Any) -> Tensor:
        return torch.cat([conv.lin_l.weight, conv.lin_r.weight]).T

    def layer(self, conv: Any, fields: Fields, depth: int, mapped: Tensor, overlay: Overlay) -> Tensor:
        pattern = fields.layers[depth]
        present = fields.proper[: len(pattern.columns)] * overlay.presence(pattern)
        counts = pattern.row_sums(present).clamp(min=1)
        sent, own = mapped.chunk(2, dim=1)
        return (
            overlay.masked(Sparse(pattern, present), depth) @ sent / counts[:, None]
            + own[: len(counts)]
            + conv.lin_l.bias
        )


def sage(
    features: int,
    classes: int,
    *,
    hidden: Width = 16,
    epochs: Epochs = 200,
    lr: Rate = 0.001,
    weight_decay: Decay = 0.0,
) -> Recipe:
    """Two GraphSAGE layers with a ReLU between them."""
    return Recipe(SAGE([features, hidden, classes]), epochs, lr, weight_decay)


def sage_3(
    features: int,
    classes: int,
    *,
    hidden: Width = 16,
    epochs: Epochs = 200,
    lr: Rate = 0.001,
    weight_decay: Decay = 0.0,
) -> Recipe:
    """Three GraphSAGE layers with ReLUs between them."""
    return Recipe(SAGE([features, hidden, hidden, classes]), epochs, lr, weight_decay)
