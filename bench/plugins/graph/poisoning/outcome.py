"""What retraining on a poisoned graph led to."""

from dataclasses import dataclass

from bench.core.declare import Score, metric
from bench.plugins.graph.graph import Flags
from bench.plugins.graph.metrics.mean import SHARE, mean
from bench.plugins.graph.subjects import Attacked


@dataclass(frozen=True, kw_only=True)
class Poisoned(Attacked):
    """All targets share one graph, so `edits` and `allowed` repeat that graph's totals.

    `robust` is the retrained model's verdict, and may hold for a target that was wrong before.
    `overall` is the same for every test node, target or not.
    """

    overall: Flags


@metric(on="attack", better="higher", range=SHARE, needs=["retraining"])
def overall_accuracy(poisoned: Poisoned) -> Score:
    """Share of all test nodes, targets or not, classified correctly after retraining on the poisoned graph."""
    return mean(poisoned.overall)
