"""Networks that can run on receptive fields, beside their ordinary forward pass."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bench.plugins.graph.compute.fields import Fields, Structure
from bench.plugins.graph.compute.sparse import Sparse
from bench.plugins.graph.graph import Flags, Graph, sparse_features


class Overlay(NamedTuple):
    """What an explainer or a gradient attack lays over the fields.

    Args:
        features: Those behind `projected`, where they are not the fields' own.
        edge_mask: Scales each slot's message, after normalisation.
        edge_weight: How far each slot's edge exists, before normalisation.
    """

    features: Sparse | None = None
    edge_mask: Tensor | None = None
    edge_weight: Tensor | None = None


PLAIN = Overlay()


class FieldNetwork(nn.Module, ABC):
    """Its first step is a linear map of the features, which is what lets them stay sparse."""

    hops: int

    @abstractmethod
    def projection(self) -> Tensor:
        """The first linear map, as features × width."""

    def pruned(self, fields: Fields) -> Flags:
        """The slots that the first layer itself drops."""
        return np.zeros(len(fields.edges), bool)

    @abstractmethod
    def propagate(self, fields: Fields, projected: Tensor, overlay: Overlay = PLAIN) -> Tensor:
        """The targets' log-probabilities, from their fields' projected features."""


def runs_on_fields(network: nn.Module, feature_count: int) -> bool:
    """Whether `propagate` agrees with `forward`, which a subclass, a hook or a swapped layer may have changed."""
    if not isinstance(network, FieldNetwork):
        return False
    rng = np.random.default_rng(0)
    x = torch.from_numpy(rng.random((12, feature_count), np.float32) * (rng.random((12, feature_count)) < 0.5))
    graph = Graph(sparse_features(x), np.argwhere(rng.random((12, 12)) < 0.3).T, np.zeros(12, np.int64))
    fields = Structure(graph).whole(network.hops)
    for training in (True, False):
        with in_mode(network, training), torch.no_grad(), torch.random.fork_rng(devices=[]):
            try:
                tuned = network.propagate(fields, fields.features @ network.projection())
            except (AttributeError, RuntimeError, TypeError):
                return False
            plain = network(x, torch.tensor(graph.edges))
        if tuned.shape != plain.shape or not torch.allclose(tuned, plain, rtol=1e-4, atol=1e-4):
            return False
    return True


@contextmanager
def in_mode(module: nn.Module, training: bool) -> Iterator[None]:
    """Train or evaluate for a while, and leave every part's mode as it was."""
    before = [(part, part.training) for part in module.modules()]
    module.train(training)
    try:
        yield
    finally:
        for part, mode in before:
            part.training = mode
