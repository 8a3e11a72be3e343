"""Waniek et al., Hiding Individuals and Communities in a Social Network (Nature Human Behaviour 2018)."""

import numpy as np

from bench.core.errors import NotApplicable
from bench.plugins.graph.deeprobust_support import adjacency_of, deeprobust_graph, running
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.poisoning.contract import Exposed, poisoning_attack
from bench.plugins.graph.poisoning.surrogate import surrogate

REQUIRES = ["deeprobust"]


@poisoning_attack()
def dice(exposed: Exposed, rng: np.random.Generator) -> Edit:
    """Remove random edges within classes and add random ones between them, by DeepRobust's DICE.

    DICE is usually given every true label. Here a surrogate's predictions stand in for those it may not see.
    """
    attack, graph = deeprobust_graph().global_attack.DICE(), exposed.graph
    labels = surrogate(exposed, rng)[1]
    inside = np.equal(*labels[np.stack(graph.adjacency.tocoo().coords)])
    free_between = (graph.node_count**2 - np.square(np.bincount(labels)).sum() - (~inside).sum()) // 2
    # DeepRobust crashes on the first, and draws for ever on the second.
    if not inside.any() or free_between < exposed.edge_budget:
        raise NotApplicable("it needs an edge within a class, and as many unlinked pairs between classes as its budget")
    with running(rng):
        attack.attack(adjacency_of(graph), labels, exposed.edge_budget)
    return exposed.changing_to(attack.modified_adj)
