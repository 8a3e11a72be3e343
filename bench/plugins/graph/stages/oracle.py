"""The core's oracle, for one target of a graph model."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bench.core.errors import ContractError
from bench.core.oracle import Oracle
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.threat import VIEWS, Target, spent


def oracle_for(
    classifier: Classifier,
    target: Target,
    needs: frozenset[str],
    limit: int,
    explain: Callable[[Edit], Explanation] | None = None,
    noise: np.random.Generator | None = None,
) -> Oracle[Edit]:
    """`scores` are log-probabilities. A query, like the final edit, must keep to the budget."""

    def evaluate(edits: Sequence[Edit], views: Sequence[str]) -> list[Any]:
        if not len(edits):
            return [[] for _ in views]
        try:
            for edit in edits:
                spent(edit, target, needs)
        except ContractError as error:
            owner.refuse(f"in a query, {error}")
        answers: dict[str, Any] = {}
        if explain and "explanation" in views:
            answers["explanation"] = list(map(explain, edits))
        if {"label", "scores"} & set(views):
            scores = classifier.edited(np.full(len(edits), target.node), edits, noise).numpy()
            answers |= {"scores": scores, "label": scores.argmax(axis=1)}
        return [answers[view] for view in views]

    oracle = Oracle(evaluate, needs & VIEWS, limit)
    # A cycle would keep the whole graph in memory long after its task.
    owner = weakref.proxy(oracle)
    return oracle
