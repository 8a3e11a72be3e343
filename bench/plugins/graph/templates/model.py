"""A model gets the numbers of features and classes, and returns a `Recipe`: a network and how to train it.

The network is called as `network(x, edge_index)`, for logits or log-probabilities.

bench run --suite interp-robustness --size smoke --only model=template --only defense=none --only explainer=random
"""

from typing import Annotated

from torch_geometric.nn import GraphSAGE

from bench.plugins.graph import Recipe


def template(
    features: int, classes: int, hidden: Annotated[int, (1, 4096)] = 16, epochs: Annotated[int, (1, 10_000)] = 100
) -> Recipe:
    """Two GraphSAGE layers."""
    return Recipe(GraphSAGE(features, hidden, num_layers=2, out_channels=classes), epochs=epochs, lr=0.01, hops=2)
