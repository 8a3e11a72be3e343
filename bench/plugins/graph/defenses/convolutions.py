from typing import Any

from bench.core.errors import NotApplicable
from bench.plugins.graph.models.gcn import GCN
from bench.plugins.graph.training import Recipe


def convolutions_of(recipe: Recipe) -> list[Any]:
    """The layers of a plain GCN, for a defense that replaces how they aggregate."""
    if type(recipe.network) is not GCN:
        raise NotApplicable("it defends graph convolutions only")
    return list(recipe.network.convs)
