"""Each code on its own."""

import bisect
import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.contracts import Synthesis
from bench.plugins.ehr.data.cohort import Floats, Indices, Matrix, holders
from bench.plugins.ehr.metrics.agreement import correlation, points, rmse

_LEVEL = 0.05
_EXACT_UP_TO = 10_000
"""Rows; scipy's `ks_2samp` changes its method there too."""


@metric(
    on="synthetic",
    better="higher",
    range=(-1, 1),
    also={"dimension_rmse": Measure("lower", (0, np.inf), summary="Root mean squared error of the same means.")},
)
def dimension_cc(data: Synthesis) -> list[Score]:
    """Correlation of real and synthetic column means: the dimension-wise probability, or average for counts."""
    real, synthetic = (rows.sum(axis=0) / rows.shape[0] for rows in (data.real, data.synthetic))
    plotted = points(real, synthetic)
    return [correlation(real, synthetic, "column means", detail=plotted), rmse(real, synthetic, "dimension_rmse")]


@metric(on="synthetic", better="higher", range=(0, 1))
def ks_similarity(data: Synthesis) -> Score:
    """Share of columns that a Kolmogorov-Smirnov test at 5% does not tell apart; rare codes pass even if lost."""
    rejected = ks_rejections(data.real, data.synthetic)
    return Score(1 - rejected.mean(), len(rejected))


@metric(
    on="synthetic",
    better="lower",
    range=(0, np.inf),
    also={"zero_dimensions_real": Measure("neither", summary="The same count for the training patients.")},
)
def zero_dimensions(data: Synthesis) -> list[Score]:
    """Columns that no synthetic patient has."""
    synthetic, real = (holders(rows) == 0 for rows in (data.synthetic, data.real))
    return [Score(synthetic.sum(), len(real)), Score(real.sum(), len(real), "zero_dimensions_real")]


def ks_statistics(first: Matrix, second: Matrix) -> Floats:
    """For each column, the largest gap between the two distribution functions, from histograms of the counts."""
    values = np.union1d(first.data, second.data)
    gaps = _shares(first, values) - _shares(second, values)
    # Summing from the top gives P(count ≥ v), so the zeros need no bin.
    return np.abs(gaps[:, ::-1].cumsum(axis=1)).max(axis=1, initial=0)


def ks_rejections(first: Matrix, second: Matrix) -> NDArray[np.bool_]:
    """The verdicts of `scipy.stats.ks_2samp`. Its p falls as the statistic grows, so a few calls settle all."""
    statistics = ks_statistics(first, second)
    n, m = first.shape[0], second.shape[0]
    order = np.argsort(statistics)

    def rejects(column: int) -> bool:
        if max(n, m) > _EXACT_UP_TO:
            return bool(stats.kstwo.sf(statistics[column], round(n * m / (n + m))) < _LEVEL)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
            return bool(
                stats.ks_2samp(*(rows[:, [column]].toarray()[:, 0] for rows in (first, second))).pvalue < _LEVEL
            )

    rejected = np.zeros(len(order), bool)
    rejected[order[bisect.bisect_left(order, True, key=rejects) :]] = True
    return rejected


def _shares(rows: Matrix, values: Indices) -> Floats:
    places = rows.indices.astype(np.int64) * len(values) + np.searchsorted(values, rows.data)
    return (
        np.bincount(places, minlength=rows.shape[1] * len(values)).reshape(rows.shape[1], len(values)) / rows.shape[0]
    )
