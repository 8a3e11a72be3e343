"""GeneticAlg of Dai et al., Adversarial Attack on Graph Structured Data (ICML 2018)."""

from typing import Annotated

import numpy as np
from scipy.special import softmax

from bench.core.oracle import Oracle
from bench.plugins.graph.attacks.search import margin, random_partners
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.threat import Target, attack

_Share = Annotated[float, (0, 1)]


@attack(sees=["scores"], changes=["edges"])
def genetic(
    target: Target,
    oracle: Oracle[Edit],
    rng: np.random.Generator,
    *,
    population: Annotated[int, (2, 10_000)] = 10,
    crossover: _Share = 0.5,
    mutation: _Share = 0.3,
) -> Edit:
    """Evolve sets of flips at the target by selection on the scores, crossover and mutation.

    Fitness is the margin. A set that was scored before costs no query, and at least one flip of such
    a child is mutated, so that no query is wasted.
    """
    if not target.edge_budget:
        return Edit()
    fitness: dict[frozenset[int], float] = {}

    def child() -> frozenset[int]:
        if len(fitness) < population:
            return frozenset(random_partners(target, rng).tolist())
        fittest = sorted(fitness, key=fitness.__getitem__)[-population:]
        scores = np.array([fitness[parent] for parent in fittest])
        odds = softmax(scores / (scores.std() or 1))
        first, second = (fittest[index] for index in rng.choice(population, 2, p=odds))
        genes = sorted(first)
        if rng.random() < crossover:
            genes = sorted(first & second) + rng.permutation(sorted(first ^ second)).tolist()
        genes = genes[: len(first)]
        mutated = rng.random(len(genes)) < mutation
        mutated[rng.integers(len(genes))] |= frozenset(genes) in fitness
        return frozenset(np.where(mutated, random_partners(target, rng)[: len(genes)], genes).tolist())

    # Bounded, since a tiny graph runs out of new sets.
    for _ in range(10 * oracle.remaining):
        if (flips := child()) not in fitness:
            fitness[flips] = margin(target, oracle, target.flip(sorted(flips)))
            if fitness[flips] > 0 or not oracle.remaining:
                break
    return target.flip(sorted(max(fitness, key=fitness.__getitem__, default=())))
