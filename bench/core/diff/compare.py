"""`bench diff`: matches the cells of two runs, or of two folders of runs, and gives each a verdict."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bench.core.declare import Measure
from bench.core.diff.noise import TOLERANCE, Movement, Pair, movements
from bench.core.diff.protocol import PROTOCOL, Difference, differences, plugin_differences
from bench.core.domain import Setting
from bench.core.errors import UsageError
from bench.core.report.series import Cells, Series
from bench.core.results import EDITED, Results, as_written, find_runs, read_results
from bench.core.task import Status
from bench.core.values import coerce

if TYPE_CHECKING:
    import pandas as pd


class Verdict(StrEnum):
    WORSE = "worse"
    LOST = "lost its value"
    VANISHED = "vanished"
    BETTER = "better"
    CHANGED = "changed"
    GAINED = "gained a value"
    ADDED = "added"
    NOISE = "within noise"
    SAME = "unchanged"


class Entry(NamedTuple):
    """One cell. `old` and `new` are means over the seeds that both runs have; `note` says why one is None."""

    suite: str
    metric: str
    place: dict[str, str]
    verdict: Verdict
    old: float | None
    new: float | None
    p: float | None = None
    note: str = ""

    @property
    def regressed(self) -> bool:
        return self.verdict in (Verdict.WORSE, Verdict.LOST, Verdict.VANISHED) and self.old is not None


@dataclass(frozen=True)
class Diff:
    """Every cell of either side, and by suite how the runs were made differently."""

    entries: list[Entry] = field(repr=False)
    differences: dict[str, list[Difference]]

    @property
    def regressed(self) -> bool:
        return any(entry.regressed for entry in self.entries)

    @property
    def protocol_changed(self) -> bool:
        return any(one.topic in PROTOCOL for found in self.differences.values() for one in found)

    def frame(self) -> "pd.DataFrame":
        """A row for each cell, with a column for each axis."""
        import pandas as pd

        places = pd.DataFrame([entry.place for entry in self.entries]).fillna("")
        table = pd.DataFrame(self.entries, columns=list(Entry._fields)).astype({"verdict": str})
        return pd.concat([table[["suite"]], places, table.drop(columns=["suite", "place"])], axis=1)

    def as_json(self) -> dict[str, Any]:
        return {
            "regressed": self.regressed,
            "protocol_changed": self.protocol_changed,
            "counts": Counter(entry.verdict for entry in self.entries),
            "differences": {suite: [one._asdict() for one in found] for suite, found in self.differences.items()},
            "cells": [entry._asdict() for entry in self.entries if entry.verdict is not Verdict.SAME],
        }


def diff(old: Path, new: Path, tolerance: float | None = None, shared: bool = False) -> Diff:
    """All cells of all suites are one family of tests. `shared` leaves out those that only one side has."""
    tolerance = TOLERANCE if tolerance is None else coerce("tolerance", tolerance, Setting(TOLERANCE, (0, 1)))
    entries: list[Entry] = []
    pending: list[tuple[int, Pair, int]] = []
    made: dict[str, list[Difference]] = {}
    for suite, (before, after) in _matched(old, new).items():
        with as_written(f"run.json in {old} or {new}"):
            made[suite] = _differences(before, after) if before and after else []
            judge = _Judge(before, after) if before and after else None
            olds, news = _series(before), _series(after)
            for key in [key for key in olds if key in news] if shared else olds | news:
                entry, pair = _entry(suite, olds.get(key), news.get(key))
                if pair and judge:
                    pending.append((len(entries), pair, judge.sign(news[key])))
                entries.append(entry)
    if not entries:
        raise UsageError(f"{old} and {new} have no cell in common")
    for (at, _, sign), moved in zip(pending, movements([pair for _, pair, _ in pending], tolerance), strict=True):
        entries[at] = _judged(entries[at], moved, sign) if moved else entries[at]
    return Diff(entries, made)


def _matched(old: Path, new: Path) -> dict[str, tuple[Results | None, Results | None]]:
    """Where one side is a single run, only its suite is compared."""
    sides = [_runs(old), _runs(new)]
    single = [next(iter(side)) for side, folder in zip(sides, (old, new), strict=True) if find_runs(folder) == [folder]]
    if len(single) == 2:
        before, after = sides[0][single[0]], sides[1][single[1]]
        if before.run["suite"]["domain"] != after.run["suite"]["domain"]:
            raise UsageError(f"{old} is a run of {single[0]} and {new} of {single[1]}, which is in another domain")
        return {single[1]: (before, after)}
    return {name: (sides[0].get(name), sides[1].get(name)) for name in single or sides[0] | sides[1]}


def _runs(given: Path) -> dict[str, Results]:
    runs = {}
    for folder in find_runs(given):
        results = read_results(folder)
        name = results.run["suite"]["name"]
        if "shard" in results.run:
            raise UsageError(f"{folder} is a shard; merge the shards with bench report first")
        if name in runs:
            raise UsageError(f"{given} holds several runs of {name}; name one of them")
        runs[name] = results
    return runs


def _differences(old: Results, new: Results) -> list[Difference]:
    states = ["edited" if EDITED in side.run["departures"] else "as written" for side in (old, new)]
    return differences(old.run, new.run) + [Difference("file", "results.csv", *states)] * ("edited" in states)


def _series(results: Results | None) -> dict[object, Series]:
    found = Cells(results).select(results.run["measures"]) if results else []
    return {(one.metric, frozenset(item for item in one.place.items() if item[1])): one for one in found}


def _entry(suite: str, old: Series | None, new: Series | None) -> tuple[Entry, Pair | None]:
    known = new or old
    assert known
    place = {axis: value for axis, value in known.place.items() if value}
    entry = Entry(suite, known.metric, place, Verdict.SAME, old.mean if old else None, new.mean if new else None)
    if not (old and new):
        return entry._replace(verdict=Verdict.ADDED if new else Verdict.VANISHED, note=_problem(known)), None
    if old.values is None and new.values is None:
        return entry._replace(note=_problem(new)), None
    if old.values is None or new.values is None:
        verdict = Verdict.GAINED if old.values is None else Verdict.LOST
        return entry._replace(verdict=verdict, note=_problem(old) or _problem(new)), None
    # Seeds count from 0, so the shorter run has those in common.
    before, after = old.values[: len(new.values)], new.values[: len(old.values)]
    units = min(record.n or 0 for record in (*old.records, *new.records))
    pair = Pair(f"{suite} {known.metric}", before, after, units)
    return entry._replace(old=float(np.mean(before)), new=float(np.mean(after))), pair


def _problem(series: Series) -> str:
    if series.mean is not None:
        return ""
    reasons = [record.reason for record in series.records if record.status is not Status.OK]
    return ": ".join([series.problem, *reasons[:1]])


def _judged(entry: Entry, moved: Movement, sign: int) -> Entry:
    assert entry.old is not None
    assert entry.new is not None
    gain = sign * (entry.new - entry.old)
    verdict = Verdict.CHANGED if not gain else Verdict.BETTER if gain > 0 else Verdict.WORSE
    note = "one value, so no test" if moved.p is None else ""
    return entry._replace(verdict=verdict if moved.real else Verdict.NOISE, p=moved.p, note=note)


class _Judge:
    """Whose side a change is seen from: a stronger attack lowers the accuracy under it, and that is no regression."""

    def __init__(self, old: Results, new: Results) -> None:
        self._cells = Cells(new)
        self._changed = {
            (kind, name)
            for kind, plugins in new.run["plugins"].items()
            for name, plugin in plugins.items()
            if plugin_differences(name, old.run["plugins"].get(kind, {}).get(name, plugin), plugin)
        }

    def sign(self, series: Series) -> int:
        """+1 if higher is better: for the one side whose methods changed, or else as the metric declares."""
        cells = self._cells
        changed = [axis for axis, value in series.place.items() if (cells.kind(axis), value) in self._changed]
        signs = {cells.sign(series.metric, axis) for axis in changed if cells.kind(axis) != "dataset"}
        return signs.pop() if len(signs) == 1 else Measure(cells.run["measures"][series.metric]["better"]).sign("")
