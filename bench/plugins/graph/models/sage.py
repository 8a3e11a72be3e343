"""GraphSAGE of Hamilton, Ying and Leskovec (NeurIPS 2017), with the mean over all neighbours."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import Overlay
from bench.plugins.graph.compute.sparse import Sparse
from bench.plugins.graph.models.layered import Layered
from bench.plugins.graph.models.parameters import model_plugin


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


@model_plugin()
def sage(features: int, hidden: int, classes: int) -> nn.Module:
    """Two GraphSAGE layers with a ReLU between them."""
    return SAGE([features, hidden, classes])


@model_plugin()
def sage_3(features: int, hidden: int, classes: int) -> nn.Module:
    """Three GraphSAGE layers with ReLUs between them."""
    return SAGE([features, hidden, hidden, classes])
