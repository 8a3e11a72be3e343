"""A stack of PyG layers, each of which begins with a linear map."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import PLAIN, FieldNetwork, Overlay


class Layered(FieldNetwork):
    """`forward` is plain PyG, with ReLUs between the layers, so that PyG's own explainers work on it."""

    def __init__(self, convs: Iterable[nn.Module]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(convs)
        self.hops = len(self.convs)

    @abstractmethod
    def linear(self, conv: Any) -> Tensor:
        """The map that the layer begins with, as inputs × outputs."""

    @abstractmethod
    def layer(self, conv: Any, fields: Fields, depth: int, mapped: Tensor, overlay: Overlay) -> Tensor:
        """The rest of the layer."""

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for depth, conv in enumerate(self.convs):
            x = conv(x.relu() if depth else x, edge_index)
        return x.log_softmax(dim=1)

    def projection(self) -> Tensor:
        return self.linear(self.convs[0])

    def outputs(self, fields: Fields, projected: Tensor, overlay: Overlay = PLAIN) -> list[Tensor]:
        outputs: list[Tensor] = []
        for depth, conv in enumerate(self.convs):
            mapped = outputs[-1].relu() @ self.linear(conv) if depth else projected
            outputs.append(self.layer(conv, fields, depth, mapped, overlay))
        return outputs
