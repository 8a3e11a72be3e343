from math import comb

import numpy as np

from bench.core.errors import NotApplicable
from bench.plugins.graph.deeprobust_support import adjacency_of, deeprobust_graph, running
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.poisoning.contract import Exposed, poisoning_attack

REQUIRES = ["deeprobust"]


@poisoning_attack(control="")
def random_poison(exposed: Exposed, rng: np.random.Generator) -> Edit:
    """Add edges between random nodes, by DeepRobust's Random: the control for poisoning."""
    attack, graph = deeprobust_graph().global_attack.Random(), exposed.graph
    # DeepRobust would draw for ever.
    if comb(graph.node_count, 2) - graph.adjacency.nnz // 2 < exposed.edge_budget:
        raise NotApplicable("the graph has fewer unlinked pairs than the budget")
    with running(rng):
        attack.attack(adjacency_of(graph), exposed.edge_budget, type="add")
    return exposed.changing_to(attack.modified_adj)
