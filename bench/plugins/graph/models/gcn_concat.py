"""After the network that Ying et al. (NeurIPS 2019) explain on graphs with planted motifs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import PLAIN, FieldsOnly, Overlay
from bench.plugins.graph.compute.sparse import Sparse
from bench.plugins.graph.models.parameters import model_plugin


class ConcatGCN(FieldsOnly):
    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__(3)
        self.layers: Any = nn.ModuleList(nn.Linear(inner, hidden) for inner in (features, hidden, hidden))
        self.readout = nn.Linear(self.hops * hidden, classes)

    def projection(self) -> Tensor:
        return self.layers[0].weight.T

    def outputs(self, fields: Fields, projected: Tensor, overlay: Overlay = PLAIN) -> list[Tensor]:
        outputs: list[Tensor] = []
        for depth, (layer, pattern) in enumerate(zip(self.layers, fields.layers, strict=True)):
            mapped = outputs[-1] @ layer.weight.T if depth else projected
            summed = overlay.masked(Sparse(pattern, overlay.presence(pattern)), depth) @ mapped
            outputs.append(normalize(summed + layer.bias).relu())
        return [*outputs, self.readout(torch.cat([output[: fields.reach[0]] for output in outputs], dim=1))]


@model_plugin(hidden=20, epochs=1000, lr=0.003)
def gcn_concat(features: int, hidden: int, classes: int) -> nn.Module:
    """Three layers whose outputs are read together, which can learn from the structure alone.

    Each sums over a node and its neighbours, and scales the result to length 1.
    """
    return ConcatGCN(features, hidden, classes)
