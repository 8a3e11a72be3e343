"""Records grouped over seeds: the cells of a board, and comparisons between them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bench.core import stats
from bench.core.declare import Measure
from bench.core.results import Record, Results, natural
from bench.core.task import Status

Place = Mapping[str, str]
_WORST_FIRST = (Status.FAILED, Status.TIMEOUT, Status.UNAVAILABLE, Status.NOT_APPLICABLE)


@dataclass(eq=False)
class Series:
    """One metric at one place, for every seed. `place` leaves out the axes that it does not depend on."""

    metric: str
    place: dict[str, str]
    records: list[Record]
    seeds: int = 0
    """How many records it should have. A point of a curve has none for a seed that did not reach it."""

    @cached_property
    def values(self) -> stats.Floats | None:
        """None unless every seed has one: a mean of the survivors would flatter a method that fails."""
        if len(self.records) < self.seeds or any(record.status is not Status.OK for record in self.records):
            return None
        return np.array([record.value for record in self.records], dtype=float)

    @cached_property
    def mean(self) -> float | None:
        return None if self.values is None else float(self.values.mean())

    @cached_property
    def half_width(self) -> float | None:
        return stats.half_width(self.values) if self.values is not None and len(self.values) > 1 else None

    @property
    def problem(self) -> str:
        counts = Counter(record.status for record in self.records)
        seeds = max(self.seeds, len(self.records))
        worst = ((str(status), counts[status]) for status in _WORST_FIRST if status in counts)
        name, count = next(worst, ("missing", seeds - len(self.records)))
        return name if count == seeds else f"{name} in {count} of {seeds} seeds"


class Change(NamedTuple):
    """A cell minus its baseline, tested over seeds."""

    mean: float
    p: float
    detectable: float

    @property
    def significant(self) -> bool:
        return self.p < stats.ALPHA


class Cells:
    """What a board reads. It notes the cells that tables have shown, so that none goes missing."""

    def __init__(self, results: Results) -> None:
        self.run = results.run
        self.axes = results.axes
        self.shown: set[Series] = set()
        grouped: dict[tuple[str, tuple[str, ...]], list[Record]] = defaultdict(list)
        for record in results.records:
            grouped[record.metric, record.place].append(record)
        self._by_metric: dict[str, list[Series]] = defaultdict(list)
        self._by_axes: dict[str, dict[tuple[str, ...], dict[tuple[str, ...], Series]]] = defaultdict(dict)
        self.blankable = {axis for axis, facts in self.run["axes"].items() if facts.get("default") == ""}
        """Axes on which the empty value is one among others, as the `source` of a direct attack is."""
        filled = {(metric, axis) for metric, values in grouped for axis in compress(self.axes, values)}
        blanks = {(metric, axis) for metric, axis in filled if axis in self.blankable}
        for (metric, values), records in grouped.items():
            place = {a: value for a, value in zip(self.axes, values, strict=True) if value or (metric, a) in blanks}
            seeds = 1 if records[0].seed is None else self.run["suite"]["seeds"]
            series = Series(metric, place, sorted(records, key=lambda record: record.seed or 0), seeds)
            self._by_metric[metric].append(series)
            self._by_axes[metric].setdefault(tuple(place), {})[tuple(place.values())] = series
        everything = self.select(self._by_metric)
        seen = {axis: {series.place[axis] for series in everything if axis in series.place} for axis in self.axes}
        self.constants = {axis: min(seen[axis]) for axis in self.axes if len(seen[axis]) == 1}
        """The axes that have one value in the whole run."""
        slices = self.run["suite"]["slices"]
        self._listed = {axis: [v for product in slices for v in product.get(axis, ())] for axis in self.axes}

    def select(self, metrics: Iterable[str], where: Mapping[str, Sequence[str]] | None = None) -> list[Series]:
        """The cells of those metrics, less the ones that have another value on an axis of `where`."""
        found = [series for metric in metrics for series in self._by_metric.get(metric, ())]
        for axis, values in (where or {}).items():
            found = [series for series in found if axis not in series.place or series.place[axis] in values]
        return found

    def get(self, metric: str, place: Place) -> Series | None:
        """The most specific cell at `place`, which may name axes that the metric does not depend on."""
        for axes, found in sorted(self._by_axes.get(metric, {}).items(), key=lambda item: -len(item[0])):
            if series := found.get(tuple([place.get(axis, "") for axis in axes])):
                return series
        return None

    def places(self, series: Iterable[Series], axes: Sequence[str]) -> list[dict[str, str]]:
        """The combinations of these axes that occur, baselines first and then in the suite's order."""
        found = {tuple([one.place.get(axis, "") for axis in axes]) for one in series}
        ordered = sorted(found, key=lambda values: list(map(self._position, axes, values)))
        return [dict(zip(axes, values, strict=True)) for values in ordered]

    def plugin(self, axis: str, name: str) -> Mapping[str, Any]:
        """What run.json says of a plugin; empty for a plain value."""
        found: Mapping[str, Any] = self.run["plugins"].get(self.kind(axis), {}).get(name, {})
        return found

    def kind(self, axis: str) -> str:
        """The kind of plugin on an axis; empty for plain values."""
        return str(self.run["axes"].get(axis, {}).get("kind", ""))

    def baseline(self, axis: str, name: str) -> str:
        """What that value is compared with: its own control, or else the axis's baseline."""
        found: str = self.plugin(axis, name).get("control") or self.run["axes"].get(axis, {}).get("baseline", "")
        return "" if found == name else found

    def sign(self, metric: str, axis: str) -> int:
        """+1 if a higher value is better for the methods on that axis, −1 if a lower one is, else 0."""
        measure = self.run["measures"][metric]
        return Measure(measure["better"], side=measure["side"]).sign(self.kind(axis))

    def changes(self, pairs: Sequence[tuple[Series | None, Series | None]]) -> list[Change | None]:
        """One family of (cell, baseline) pairs. None where either lacks a value, or with one seed."""
        usable = [(a, b) for a, b in dict.fromkeys(pairs) if a and b and a is not b and _testable(a) and _testable(b)]
        if not usable:
            return [None] * len(pairs)
        differences = _samples(a for a, _ in usable) - _samples(b for _, b in usable)
        tested = stats.paired(differences, self.resolution([one for pair in usable for one in pair]))
        found: dict[object, Change] = dict(zip(usable, map(Change, *(part.tolist() for part in tested)), strict=True))
        return [found.get(pair) for pair in pairs]

    def ranks(self, rivals: Iterable[Series], sign: int) -> dict[Series, tuple[int, int]]:
        ranked = [series for series in dict.fromkeys(rivals) if _testable(series)]
        if len(ranked) < 2 or not sign:
            return {}
        return dict(zip(ranked, stats.rank_ranges(sign * _samples(ranked), self.resolution(ranked)), strict=True))

    def resolution(self, series: Sequence[Series]) -> float:
        """The step in which these cells' values move, if they are shares of some units."""
        low, high = self.run["measures"][series[0].metric]["range"]
        units = min(record.n or 0 for one in series for record in one.records)
        return (high - low) / units if units and None not in (low, high) else 0.0

    def _position(self, axis: str, value: str) -> tuple[object, ...]:
        listed = self._listed.get(axis, [])
        first = value in ("", self.run["axes"].get(axis, {}).get("baseline"))
        return not first, listed.index(value) if value in listed else len(listed), natural(value)


def _testable(series: Series) -> bool:
    return series.half_width is not None


def _samples(series: Iterable[Series]) -> stats.Floats:
    return np.array([one.values for one in series])
