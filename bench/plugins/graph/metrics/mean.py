from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bench.core.declare import Score

SHARE = (0.0, 1.0)
POSITIVE = (0.0, float("inf"))


def mean(values: ArrayLike, if_none: str = "there is no node to score", metric: str = "", detail: Any = None) -> Score:
    """The mean over nodes, with their count."""
    numbers = np.asarray(values, np.float64)
    if not len(numbers):
        return Score.undefined(if_none, metric)
    return Score(float(numbers.mean()), len(numbers), metric, detail=detail)
