"""Storn and Price's differential evolution, with self-adapting rates, on a small tile."""

from typing import Annotated

import numpy as np

from bench.core.declare import declare
from bench.plugins.iqa.contracts import TRAINING, UNIVERSAL, Floats, Tile
from bench.plugins.iqa.training import Training


@declare(threat=UNIVERSAL, needs={TRAINING}, control="uap-noise")
def uap_de(
    training: Training,
    budget: int,
    rng: np.random.Generator,
    population: Annotated[int, (4, 10_000)] = 50,
    side: Annotated[int, (1, 256)] = 8,
) -> Tile:
    """Differential evolution of fifty 8×8 tiles; scoring the first generation counts towards the limit."""
    members = rng.uniform(-budget, budget, (min(population, training.remaining), side, side, 3))
    scores = [training(_tile(member)) for member in members]
    weight, crossover = 0.3, 0.5
    for turn in range(training.remaining):
        parent = turn % population
        weight = rng.uniform(0.3, 1) if rng.random() < 0.5 else weight
        crossover = rng.random() if rng.random() < 0.5 else crossover
        a, b, c = members[rng.choice(np.delete(np.arange(population), parent), 3, replace=False)]
        mutant = np.clip(a + weight * (b - c), -budget, budget)
        child = np.where(rng.random(mutant.shape) < crossover, mutant, members[parent])
        if (score := training(_tile(child))) > scores[parent]:
            members[parent], scores[parent] = child, score
    return _tile(members[np.argmax(scores)])


def _tile(member: Floats) -> Tile:
    return np.rint(member).astype(np.int8)
