"""The graph convolutional network of Kipf and Welling (ICLR 2017)."""

from itertools import pairwise

import numpy as np
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import PLAIN, FieldNetwork, Overlay
from bench.plugins.graph.compute.sparse import Sparse
from bench.plugins.graph.models.parameters import model_plugin


class GCN(FieldNetwork):
    """`forward` is plain PyG, so that PyG's own explainers and attacks work on it."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.hops = len(widths) - 1
        self.convs = nn.ModuleList(GCNConv(inner, outer) for inner, outer in pairwise(widths))

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        for depth, conv in enumerate(self.convs):
            x = conv(x.relu() if depth else x, edge_index, edge_weight)
        return x.log_softmax(dim=1)

    def projection(self) -> Tensor:
        return self.convs[0].lin.weight.T  # type: ignore[union-attr,return-value]

    def outputs(self, fields: Fields, projected: Tensor, overlay: Overlay = PLAIN) -> list[Tensor]:
        outputs: list[Tensor] = []
        matrix = None
        for depth, conv in enumerate(self.convs):
            hidden = outputs[-1].relu() if depth else projected
            matrix = self.slot_weights(fields, depth, hidden, overlay, matrix)
            outputs.append(overlay.masked(matrix, depth) @ (conv.lin(hidden) if depth else hidden) + conv.bias)  # type: ignore[operator]
        return outputs

    def slot_weights(
        self, fields: Fields, depth: int, hidden: Tensor, overlay: Overlay, previous: Sparse | None
    ) -> Sparse:
        return normalised(fields, depth, overlay, previous)


def normalised(fields: Fields, depth: int, overlay: Overlay, previous: Sparse | None = None) -> Sparse:
    """One layer's propagation matrix: 1 / √(degree × degree), with the whole graph's degrees."""
    pattern = fields.layers[depth]
    if overlay.edge_weight is None:
        if "gcn" not in fields.memo:
            scale = fields.degrees.astype(np.float32) ** -0.5
            weights = fields.tensor(scale[fields.sources] * scale[fields.destinations])
            fields.memo["gcn"] = [Sparse(layer, weights[: len(layer.columns)]) for layer in fields.layers]
        return fields.memo["gcn"][depth]
    if previous:
        return Sparse(pattern, previous.values[: len(pattern.columns)])
    sources, weights = fields.tensor(fields.sources), overlay.edge_weight
    scales = fields.tensor(fields.degrees).float().index_add(0, pattern.rows, weights - 1).rsqrt()
    return Sparse(pattern, weights * scales.index_select(0, sources) * scales.index_select(0, pattern.rows))


@model_plugin()
def gcn(features: int, hidden: int, classes: int) -> nn.Module:
    """Two graph convolutions with a ReLU between them."""
    return GCN([features, hidden, classes])


@model_plugin()
def gcn_3(features: int, hidden: int, classes: int) -> nn.Module:
    """Three graph convolutions with ReLUs between them."""
    return GCN([features, hidden, hidden, classes])
