"""A trained network, and which route it can take."""

import copy
from dataclasses import dataclass

import torch
from torch import nn
from torch_geometric.explain.algorithm.utils import clear_masks

from bench.plugins.graph.compute.cleaning import Cleaned, EdgeFilter
from bench.plugins.graph.compute.plain import Locality


@dataclass(frozen=True)
class Model:
    """A network behind its defense's edge filter.

    `hops` is the recipe's. A `tuned` network has its
    own code for receptive fields, one with a `locality` runs on them unmodified, and any other runs
    on the whole graph.
    """

    network: nn.Module
    keep: EdgeFilter | None
    hops: int
    tuned: bool
    locality: Locality | None = None

    def module(self) -> nn.Module:
        return self.network if self.keep is None else Cleaned(self.network, self.keep).eval()


def forget_graph(network: nn.Module) -> nn.Module:
    """A layer made with `cached=True` would answer for its first graph, whatever it is shown."""
    for part in network.modules():
        if getattr(part, "cached", False) is True:
            part.cached = False  # type: ignore[assignment]
        for name in vars(part):
            if name.startswith("_cached_"):
                setattr(part, name, None)
    return network


def private_copy(module: nn.Module) -> tuple[nn.Module, EdgeFilter | None]:
    """A user's network, on the CPU in single precision and without what PyG left on it, and its filter."""
    network, keep = (module.network, module.keep) if type(module) is Cleaned else (module, None)
    # Results of an earlier forward pass, which layers keep, cannot be copied while they carry gradients.
    kept = [value for part in network.modules() for value in vars(part).values()]
    tensors = [item for value in kept for item in (value if isinstance(value, tuple) else [value])]
    memo = {id(item): item.detach() for item in tensors if isinstance(item, torch.Tensor) and not item.is_leaf}
    network = copy.deepcopy(network, memo).to("cpu", torch.float32)
    clear_masks(network)
    for part in network.modules():
        part._parameters.pop("_edge_mask", None)
        if hasattr(part, "_loop_mask"):
            part._edge_mask = None  # type: ignore[assignment]
    return network, keep
