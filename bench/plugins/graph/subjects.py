"""What a metric is called with, for each value of `on`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Flags, Graph, Ints, Split


@dataclass(frozen=True)
class Trained:
    """`on="model"`."""

    classifier: Classifier
    split: Split


@dataclass(frozen=True)
class Explained:
    """`on="explanations"`: one for each of the split's targets.

    `again(graph, run)` explains the same targets on that graph; run 0 has the seed of
    `explanations`, and every other run its own. `rng` is the same for every defense and explainer.
    """

    classifier: Classifier
    split: Split
    explanations: list[Explanation]
    again: Callable[[Graph, int], list[Explanation]]
    rng: np.random.Generator


@dataclass(frozen=True)
class Attacked:
    """`on="attack"`: an entry for each target, each attacked on its own copy of the graph.

    `correct` and `robust` say whether it is classified correctly without the attack and with it.
    `fooled` marks the correct targets on which the attack reached its goal. `queries` is None for
    an attack that uses no oracle. `transferred` is set where the edits were made against another
    model: for each one that fooled it, whether both models agree with and without the edit.
    """

    correct: Flags
    robust: Flags
    fooled: Flags
    queries: Ints | None
    edits: Ints
    allowed: Ints
    transferred: Flags | None = None
