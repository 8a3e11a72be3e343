"""The graph isomorphism network of Xu et al. (ICLR 2019), with ε = 0 and without batch normalisation."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import GINConv

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import Overlay
from bench.plugins.graph.compute.sparse import Sparse
from bench.plugins.graph.models.layered import Layered
from bench.plugins.graph.models.parameters import model_plugin


class GIN(Layered):
    input_loops = True

    def __init__(self, widths: list[int]) -> None:
        hidden = widths[1]
        super().__init__(
            GINConv(nn.Sequential(nn.Linear(inner, hidden), nn.ReLU(), nn.Linear(hidden, outer)))
            for inner, outer in pairwise(widths)
        )

    def linear(self, conv: Any) -> Tensor:
        return conv.nn[0].weight.T

    def layer(self, conv: Any, fields: Fields, depth: int, mapped: Tensor, overlay: Overlay) -> Tensor:
        pattern = fields.layers[depth]
        summed = overlay.masked(Sparse(pattern, overlay.presence(pattern)), depth) @ mapped
        return conv.nn[2]((summed + conv.nn[0].bias).relu())


@model_plugin()
def gin(features: int, hidden: int, classes: int) -> nn.Module:
    """Two layers that each sum over a node and its neighbours, and pass the sum through a perceptron."""
    return GIN([features, hidden, classes])
