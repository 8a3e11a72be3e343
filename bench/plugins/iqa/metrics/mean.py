"""The usual way from per-image values to a score."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from bench.core.declare import Score


def mean(values: Iterable[float], metric: str = "", empty: str = "there are no images", **further: Any) -> Score:
    listed = list(values)
    return Score(fmean(listed), len(listed), metric, **further) if listed else Score.undefined(empty, metric)
