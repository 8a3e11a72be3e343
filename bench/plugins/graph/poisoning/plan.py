"""Poison once, retrain under each defense, and compare with the clean run. Imports no torch."""

from collections.abc import Callable

from bench.core.cell import Cell, Step

_STAGES = "bench.plugins.graph.poisoning.stages"


def poisoned(cell: Cell, clean: dict[str, Step], train_on: Callable[[Step], Step]) -> Step:
    """`clean` holds the clean run's graph, split and model. `train_on(graph)` plans the same training on another."""
    poison = cell.task(f"{_STAGES}:poison", "attack", "budget", graph=clean["graph"], split=clean["split"])
    graph = cell.task(f"{_STAGES}:apply", graph=clean["graph"], poison=poison)
    return cell.task(f"{_STAGES}:compare", poison=poison, poisoned=graph, retrained=train_on(graph), **clean)
