"""The genetic search that tunes a filter's parameters, in at most 316 queries."""

import math
from collections.abc import Callable
from itertools import starmap

import numpy as np

from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import ask_many
from bench.plugins.iqa.contracts import Floats, Image

_STARTS, _GENERATIONS, _CHILDREN, _SURVIVORS = 28, 12, 24, 18


def tune(
    render: Callable[..., Image], spans: list[tuple[float, float]], oracle: Oracle[Image], rng: np.random.Generator
) -> Image:
    """The best `render(*genes)`. A gene whose span is in whole numbers is rounded, and no filter is scored twice."""
    low, high = np.array(spans, dtype=float).T
    scores: dict[tuple[float, ...], float] = {}

    def settings(genes: Floats) -> tuple[float, ...]:
        return tuple(round(g) if isinstance(span[0], int) else g for g, span in zip(genes.tolist(), spans, strict=True))

    def ranked(members: list[Floats]) -> list[Floats]:
        new = [key for key in dict.fromkeys(map(settings, members)) if key not in scores][: oracle.remaining]
        scores.update(zip(new, ask_many(oracle, starmap(render, new)), strict=True))
        return sorted(members, key=lambda genes: scores.get(settings(genes), -math.inf), reverse=True)

    def child(parents: list[Floats]) -> Floats:
        one, other = (parents[n].copy() for n in rng.choice(len(parents), 2, replace=False))
        if (choice := rng.random()) < 0.5:
            start, stop = np.sort(rng.choice(len(one) + 1, 2, replace=False))
            one[start:stop] = other[start:stop]
        elif choice < 0.99:
            gene = rng.integers(len(one))
            one[gene] += rng.normal(0, (high - low)[gene] / 15)
        return np.clip(one, low, high)

    population = ranked(list(rng.uniform(low, high, (_STARTS, len(spans)))))
    for _ in range(_GENERATIONS):
        children = [child(population) for _ in range(_CHILDREN)]
        population = ranked(population + children)[:_SURVIVORS]
    return render(*settings(population[0]))
