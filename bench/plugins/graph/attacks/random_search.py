import numpy as np

from bench.core.oracle import Oracle
from bench.plugins.graph.attacks.search import first_success, random_partners
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.threat import Target, attack


@attack(sees=["label"], changes=["edges"])
def random_search(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """The control: flip the target's edges to fresh random nodes until the label gives way."""
    tries = oracle.remaining if target.edge_budget else 0
    return first_success(target, oracle, (target.flip(random_partners(target, rng)) for _ in range(tries)))
