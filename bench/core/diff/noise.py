"""Which cells moved by more than rounding and more than noise."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bench.core import stats
from bench.core.stats import Floats

TOLERANCE = 1e-4
UNTESTED_MARGIN = 0.05
_SMALLEST = 1e-7
_FINE_STEP = 0.02
_PAIRED_SHARE = 0.5


class Pair(NamedTuple):
    """One cell under the seeds that both runs have. `units` is the fewest that any of its values is over."""

    metric: str
    old: Floats
    new: Floats
    units: int


class Movement(NamedTuple):
    """`p` is corrected for all cells, and is None where a single value allows no test."""

    p: float | None
    real: bool


def movements(pairs: Sequence[Pair], tolerance: float = TOLERANCE) -> list[Movement | None]:
    """None for a cell that only rounding has touched. Tolerance and margin are shares of a metric's largest value.

    Two tests share the error rate. The paired one finds small, steady shifts. With few seeds and many cells it
    can miss a collapse, which the other finds by holding each shift against the metric's noisiest cell.
    """
    by_metric: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        by_metric[pair.metric].append(pair)
    scales = {name: max(np.abs([p.old, p.new]).max() for p in own) for name, own in by_metric.items()}
    shifts = [abs(float(np.mean(pair.new - pair.old))) for pair in pairs]
    roundings = [_rounding(pair, tolerance * scales[pair.metric]) for pair in pairs]
    moved = [at for at, pair in enumerate(pairs) if np.abs(pair.new - pair.old).max() > roundings[at]]
    tested = [at for at in moved if len(pairs[at].old) > 1]
    metrics = {pairs[at].metric for at in tested}
    noisiest = {name: max(_spread(pair) for pair in by_metric[name] if len(pair.old) > 1) for name in metrics}
    steady = stats.holm(np.array([_paired(pairs[at]) for at in tested]))
    found: list[Movement | None] = [None] * len(pairs)
    for at in moved:
        margin = max(UNTESTED_MARGIN * scales[pairs[at].metric], roundings[at])
        found[at] = Movement(None, bool(shifts[at] > margin))
    for at, paired in zip(tested, steady.tolist(), strict=True):
        seeds = len(pairs[at].old)
        errors = shifts[at] / (max(noisiest[pairs[at].metric], _SMALLEST) * np.sqrt(2 / seeds))
        gross = 2 * max(len(metrics) * special.stdtr(2 * seeds - 2, -errors), len(tested) * special.ndtr(-errors))
        p = min(paired / _PAIRED_SHARE, float(gross) / (1 - _PAIRED_SHARE), 1.0)
        found[at] = Movement(p, p < stats.ALPHA and shifts[at] > roundings[at])
    return found


def _step(pair: Pair) -> float:
    """1/n if all values are counts over n units, as an accuracy is; else 0."""
    counts = np.array([pair.old, pair.new]) * pair.units
    return 1 / pair.units if pair.units and np.abs(counts - counts.round()).max() < 1e-3 else 0.0


def _rounding(pair: Pair, allowance: float) -> float:
    """Rounding can also tip one near tie among many units, and so move a share by one step."""
    step = _step(pair) if allowance else 0.0
    return max(float(allowance), _SMALLEST * bool(allowance), 1.001 * step * (step <= _FINE_STEP))


def _spread(pair: Pair) -> float:
    """Between seeds. Counts that happen to agree still have the spread of rounding to their steps."""
    return float(max(np.sqrt((pair.old.var(ddof=1) + pair.new.var(ddof=1)) / 2), _step(pair) / np.sqrt(12)))


def _paired(pair: Pair) -> float:
    return float(stats.paired((pair.new - pair.old)[None], _step(pair)).p[0])
