import numpy as np

from bench.core.oracle import Oracle
from bench.plugins.graph.attacks.one_query import published
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.graph import Ints
from bench.plugins.graph.threat import Target, attack


@attack(sees=["explanation"], changes=["rewiring"], control="random-rewire")
def guided_rewire(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """Remove the most important edges, and join their far ends to the target."""
    return _rewire(target, published(oracle).ranked_edges(), target.edge_budget)


@attack(sees=["explanation"], changes=["rewiring"])
def random_rewire(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """Rewire as many edges as guided-rewire does, anywhere in the receptive field."""
    count = len(guided_rewire(target, oracle, rng).add)
    return _rewire(target, rng.permutation(target.field_edges), count)


def _rewire(target: Target, edges: Ints, count: int) -> Edit:
    """Edges whose far end is, or has just become, the target's neighbour are passed over."""
    edges = target.inward(edges)
    edges = edges[target.distance(edges[:, 0]) > 1]
    moved = edges[np.sort(np.unique(edges[:, 0], return_index=True)[1])[:count]]
    return Edit(remove=moved, add=np.stack([moved[:, 0], np.full(len(moved), target.node)], axis=1))
