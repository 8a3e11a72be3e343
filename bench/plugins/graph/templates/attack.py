"""An attack gets one `Target` and an oracle, and returns an `Edit` within the target's budget.

It declares what it sees and changes. Each edit that it asks about is one query, and the harness judges success.
For poisoning, mark it with `graph.poisoning_attack()`: it is then called once, as `attack(exposed, rng)`.

bench run --suite graph-attacks --size smoke --only attack=template
"""

import numpy as np

from bench import Oracle
from bench.plugins import graph


@graph.attack(sees=["label"], changes=["edges"])
def template(target: graph.Target, oracle: Oracle[graph.Edit], rng: np.random.Generator) -> graph.Edit:
    """Cut the target off from random neighbours until its label changes."""
    neighbours = target.graph.neighbours(target.node)
    while True:
        edit = target.flip(rng.permutation(neighbours)[: target.edge_budget])
        if not oracle.remaining or target.reached(oracle.ask([edit], "label"))[0]:
            return edit
