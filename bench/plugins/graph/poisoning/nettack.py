"""Zügner, Akbarnejad and Günnemann, Adversarial Attacks on Neural Networks for Graph Data (KDD 2018), as poisoning."""

import numpy as np

from bench.plugins.graph.attacks.nettack import search
from bench.plugins.graph.compute.linear import Linear, LinearTarget
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.poisoning.contract import Exposed, poisoning_attack
from bench.plugins.graph.poisoning.surrogate import surrogate
from bench.plugins.graph.threat import Target


@poisoning_attack()
def nettack_poison(exposed: Exposed, rng: np.random.Generator) -> Edit:
    """Run Nettack on one target after another in one shared graph, the cheapest first, until the budget ends.

    A target gets as many flips as it had neighbours. The paper poisons a copy of the graph for each target, and knows
    its true label; here the surrogate's prediction stands in, and the degree test holds for each target's flips alone.
    """
    clean, (network, labels) = exposed.graph, surrogate(exposed, rng)
    weights = network.convs[1].lin(network.projection())  # type: ignore[operator]
    values, degrees = clean.features @ weights.double().numpy(), np.diff(clean.adjacency.indptr)
    nodes, everyone = rng.permutation(exposed.targets), np.arange(clean.node_count)
    graph, left = clean, exposed.edge_budget
    for node in nodes[degrees[nodes].argsort(kind="stable")].tolist():
        if not left:
            break
        budget = min(left, int(degrees[node]))
        target = Target(graph, node, int(labels[node]), everyone[:0], np.zeros((0, 2), np.int64), budget, 0)
        partners = search(LinearTarget(Linear.of(graph.adjacency, values), node), target, everyone)
        graph, left = target.flip(partners).applied_to(graph), left - len(partners)
    return exposed.changing_to(graph.adjacency)
