"""The parameters that the built-in models share."""

from collections.abc import Callable
from typing import Annotated

from torch import nn

from bench.core.declare import named_after
from bench.plugins.graph.training import Recipe

Width = Annotated[int, (1, 65_536)]
Epochs = Annotated[int, (1, 1_000_000)]
Rate = Annotated[float, (1e-9, 10)]
Decay = Annotated[float, (0, 10)]
_Network = Callable[[int, int, int], nn.Module]


def model_plugin(hidden: int = 16, epochs: int = 200, lr: float = 0.001) -> Callable[[_Network], Callable[..., Recipe]]:
    """Makes a plugin with these defaults from a function of the counts of features, hidden units and classes."""

    def decorate(network: _Network) -> Callable[..., Recipe]:
        def plugin(
            features: int,
            classes: int,
            *,
            hidden: Width = hidden,
            epochs: Epochs = epochs,
            lr: Rate = lr,
            weight_decay: Decay = 0.0,
        ) -> Recipe:
            return Recipe(network(features, hidden, classes), epochs, lr, weight_decay)

        return named_after(plugin, network)

    return decorate
