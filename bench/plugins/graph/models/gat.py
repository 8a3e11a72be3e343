"""The graph attention network of Veličković et al. (ICLR 2018), with one head."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import Overlay
from bench.plugins.graph.compute.sparse import Sparse, row_softmax
from bench.plugins.graph.models.layered import Layered
from bench.plugins.graph.models.parameters import model_plugin


class GAT(Layered):
    def __init__(self, widths: list[int]) -> None:
        super().__init__(GATConv(inner, outer) for inner, outer in pairwise(widths))

    def linear(self, conv: Any) -> Tensor:
        return conv.lin.weight.T

    def layer(self, conv: Any, fields: Fields, depth: int, mapped: Tensor, overlay: Overlay) -> Tensor:
        pattern = fields.layers[depth]
        sent, received = (mapped @ torch.cat([conv.att_src[0], conv.att_dst[0]]).T).unbind(dim=1)
        scores = sent.index_select(0, pattern.columns) + received.index_select(0, pattern.rows)
        shares = row_softmax(pattern, nn.functional.leaky_relu(scores, conv.negative_slope), overlay.presence(pattern))
        return overlay.masked(Sparse(pattern, shares), depth) @ mapped + conv.bias


@model_plugin()
def gat(features: int, hidden: int, classes: int) -> nn.Module:
    """Two layers of graph attention with a ReLU between them."""
    return GAT([features, hidden, classes])


@model_plugin()
def gat_3(features: int, hidden: int, classes: int) -> nn.Module:
    """Three layers of graph attention with ReLUs between them."""
    return GAT([features, hidden, hidden, classes])
