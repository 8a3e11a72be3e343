"""The `table` board: means with intervals, rank ranges, and marks against the baseline."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Estimate, Fold, Heading, Table
from bench.core.report.series import Cells, Change, Place, Series

ABSENT = "not run"
NO_VALUE = "–"
_ARROWS = {1: " ↑", -1: " ↓", 0: ""}


def table(cells: Cells, board: Board) -> list[Block]:
    """One table for each combination of `per`, and of any other axis that the board leaves open."""
    return tables_of(cells, board, cells.select(board.metrics, board.where))


def tables_of(cells: Cells, board: Board, series: list[Series]) -> list[Block]:
    board = laid_out(cells, board, series)
    blocks: list[Block] = []
    for fixed in panels(cells, series, board.per):
        drawn = _table(cells, board, fixed, [one for one in series if agrees(one, fixed)])
        title = describe({axis: value for axis, value in fixed.items() if axis not in cells.constants})
        if board.fold:
            blocks.append(Fold(title or board.title, [drawn]))
        else:
            blocks += [Heading(title, 3), drawn] if title else [drawn]
    return blocks


def laid_out(cells: Cells, board: Board, series: list[Series]) -> Board:
    """The board with every axis of these cells in one of its rows, columns or panels."""
    placed = {*board.rows, *board.columns, *board.per}
    left = [axis for axis in cells.axes if axis not in placed and any(axis in one.place for one in series)]
    return replace(board, per=[*board.per, *left])


def panels(cells: Cells, series: list[Series], axes: Sequence[str]) -> list[dict[str, str]]:
    """The combinations of these axes, less the partial ones that a fuller one covers."""
    places = [
        {axis: value for axis, value in place.items() if value or axis in cells.blankable}
        for place in cells.places(series, axes)
    ]
    fullest = max(map(len, places), default=0)
    return [
        place for place in places if len(place) == fullest or not any(place.items() < other.items() for other in places)
    ]


def agrees(series: Series, place: Place) -> bool:
    return all(series.place.get(axis, value) == value for axis, value in place.items())


def describe(place: Place) -> str:
    return ", ".join(f"{axis} {value}" for axis, value in place.items() if value)


def decimals(series: Sequence[Series | None]) -> int:
    """Enough for three digits of a column's largest value or interval, and for two of its median one."""
    sizes = [abs(one.mean) for one in series if one and one.mean] or [1.0]
    widest = max([*sizes, *(one.half_width or 0 for one in series if one)])
    largest, middle = (math.floor(math.log10(size)) for size in (widest, statistics.median(sizes)))
    return min(max(3 if largest == 0 else 2 - largest, 1 - middle, 0), 8)


def estimate(series: Series | None, digits: int = 3) -> str:
    """`0.886 ± 0.010`, or why there is no number."""
    if series is None:
        return ABSENT
    if series.mean is None:
        return Estimate.of(series.problem, series)
    interval = "" if series.half_width is None else f" ± {series.half_width:.{digits}f}"
    return Estimate.of(f"{series.mean:z.{digits}f}{interval}", series)


def mark(change: Change | None) -> str:
    return "" if change is None or not change.significant else " ▲" if change.mean > 0 else " ▼"


def _table(cells: Cells, board: Board, fixed: Place, series: list[Series]) -> Table:
    rows = [{**dict.fromkeys(board.rows, ""), **place} for place in panels(cells, series, board.rows)]
    axis = board.rows[-1] if board.rows else ""
    threats = [" and ".join(filter(None, (cells.plugin(*item).get("threat") for item in row.items()))) for row in rows]
    labels = {name: [row[name] or NO_VALUE for row in rows] for name in board.rows}
    if any(threats):
        labels["threat model"] = threats
    header, columns = list(labels), list(labels.values())
    limits = ["smallest detectable change"] + [""] * (len(labels) - 1)
    for metric in board.metrics:
        own = [one for one in series if one.metric == metric]
        for column in panels(cells, own, board.columns):
            places = [{**fixed, **column, **row} for row in rows]
            texts, limit = _column(cells, metric, places, board.rows, threats)
            header.append(" at ".join(filter(None, [metric + _ARROWS[cells.sign(metric, axis)], describe(column)])))
            columns.append(texts)
            limits.append(limit)
    body = [list(row) for row in zip(*columns, strict=True)]
    return Table(header, body, len(labels), limits if any(limits[1:]) else [])


def _column(
    cells: Cells, metric: str, places: list[dict[str, str]], rows: list[str], threats: list[str]
) -> tuple[list[str], str]:
    """Methods on the last row axis compete, within one threat model and one value of each plain or row axis."""
    axis = rows[-1] if rows else ""
    found = [cells.get(metric, place) for place in places]
    cells.shown.update(filter(None, found))
    baselines = [
        cells.get(metric, {**place, axis: name}) if (name := cells.baseline(axis, place.get(axis, ""))) else None
        for place in places
    ]
    changes = cells.changes(list(zip(found, baselines, strict=True)))
    conditions = [name for name in cells.axes if name in rows[:-1] or not cells.kind(name)]
    rivals: dict[tuple[str, ...], list[Series]] = defaultdict(list)
    for one, place, threat in zip(found, places, threats, strict=True):
        if one and cells.kind(axis) != "dataset" and cells.plugin(axis, place.get(axis, "")):
            rivals[threat, *(one.place.get(name, "") for name in conditions)].append(one)
    sign = cells.sign(metric, axis)
    ranks = {one: rank for group in rivals.values() for one, rank in cells.ranks(group, sign).items()}
    digits = decimals(found)
    texts = []
    for one, baseline, change in zip(found, baselines, changes, strict=True):
        text = estimate(one, digits) + mark(change) + (_rank(*ranks[one]) if one in ranks else "")
        texts.append(Estimate.of(text, one, (baseline, change)) if one and baseline and change else text)
    limits = [change.detectable for change in changes if change]
    return texts, f"{statistics.median(limits):.{digits}f}" if limits else ""


def _rank(best: int, worst: int) -> str:
    return f" ({best})" if best == worst else f" ({best}–{worst})"
