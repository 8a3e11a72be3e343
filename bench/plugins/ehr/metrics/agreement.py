"""How well a vector computed on synthetic patients agrees with the same vector on real ones."""

from typing import Any

import numpy as np

from bench.core.declare import Score
from bench.plugins.ehr.data.cohort import Floats


def correlation(real: Floats, synthetic: Floats, what: str, metric: str = "", detail: Any = None) -> Score:
    """Pearson's, which a constant side leaves undefined."""
    sides = {"real": real, "synthetic": synthetic}
    if constant := [name for name, values in sides.items() if len(values) < 2 or np.ptp(values) < 1e-12]:
        return Score.undefined(f"the {' and the '.join(constant)} {what} do not vary", metric)
    return Score(float(np.corrcoef(real, synthetic)[0, 1]), len(real), metric, detail=detail)


def rmse(real: Floats, synthetic: Floats, metric: str = "") -> Score:
    return Score(float(np.sqrt(np.mean((real - synthetic) ** 2))), len(real), metric)


def share(hits: float, total: int, metric: str, if_empty: str) -> Score:
    return Score(hits / total, int(total), metric) if total else Score.undefined(if_empty, metric)


def points(real: Floats, synthetic: Floats, most: int = 250) -> list[list[float]]:
    """For a scatter plot: rounded pairs without their codes, the largest ones all and the rest thinned evenly."""
    order = np.argsort(-np.maximum(real, synthetic), kind="stable")
    if len(order) > most:
        order = order[np.r_[: most // 2, np.linspace(most // 2, len(order) - 1, most // 2).astype(int)]]
    return [[float(f"{value:.3g}") for value in side[order]] for side in (real, synthetic)]
