"""The domain's own kinds of board."""

import math
from typing import Any

import numpy as np

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block
from bench.core.report.plots import new_figure, picture, plain
from bench.core.report.series import Cells, Series
from bench.core.report.tables import agrees, describe, panels

_MARKERS = "osD^vP*X<>"
_ACROSS = 4


def tradeoff(cells: Cells, board: Board) -> list[Block]:
    """A point for each of `rows`, at the first of `metrics` (a risk) and the second (a utility); a panel for `per`."""
    risk, utility = board.metrics
    axis = board.rows[0]
    pairs = [(one, cells.get(utility, one.place)) for one in cells.select([risk], board.where)]
    known = {x: y for x, y in pairs if y and None not in (x.mean, y.mean)}
    if not known:
        return []
    names = [place[axis] for place in cells.places(known, [axis])]
    fixed = panels(cells, list(known), board.per)
    across = min(len(fixed), 2)
    down = math.ceil(len(fixed) / across)
    figure = new_figure(4.2 * across + 2.2, 3.6 * down)
    figure.set_layout_engine("constrained")
    handles: dict[int, Any] = {}
    for position, place in enumerate(fixed, 1):
        axes = figure.add_subplot(down, across, position)
        for x, y in known.items():
            if agrees(x, place):
                index = names.index(x.place[axis])
                style = {"fmt": _MARKERS[index % 10], "color": f"C{(index + index // 10) % 10}", "elinewidth": 0.8}
                handles[index] = axes.errorbar(x.mean, y.mean, y.half_width, x.half_width, alpha=0.85, **style)  # type: ignore[arg-type]
        axes.set(xlabel=_with_direction(cells, risk, axis), ylabel=_with_direction(cells, utility, axis))
        axes.set_title(plain(", ".join(place.values())), fontsize=10)
        axes.locator_params(axis="x", nbins=6)
        axes.spines[["top", "right"]].set_visible(False)
    order = sorted(handles)
    figure.legend(
        [handles[i] for i in order], [plain(names[i]) for i in order], loc="outside right upper", frameon=False
    )
    return [picture(figure, board.title)]


def scatter(cells: Cells, board: Board) -> list[Block]:
    """Real against synthetic, a point for a code and a panel for each of `rows`, at the first seed."""
    found = [one for one in cells.select(board.metrics, board.where) if one.records[0].detail]
    blocks: list[Block] = []
    for place in panels(cells, found, board.per):
        for metric in board.metrics:
            own = [one for one in found if one.metric == metric and agrees(one, place)]
            if ordered := [one for row in cells.places(own, board.rows) for one in own if agrees(one, row)]:
                blocks.append(
                    _panels(ordered, board, f"{metric} {' '.join(place.values())}", f"{metric}, {describe(place)}")
                )
    return blocks


def _panels(series: list[Series], board: Board, name: str, caption: str) -> Block:
    across = min(len(series), _ACROSS)
    down = math.ceil(len(series) / across)
    width, height = 2.4 * across + 0.6, 2.5 * down + 0.7
    figure = new_figure(width, height)
    figure.subplots_adjust(0.75 / width, 0.6 / height, 1 - 0.2 / width, 1 - 0.6 / height, 0.3, 0.35)
    for position, one in enumerate(series, 1):
        top = 1.05 * np.max(one.records[0].detail)
        axes = figure.add_subplot(down, across, position)
        axes.plot([0, top], [0, top], color="grey", linewidth=0.6)
        axes.plot(*one.records[0].detail, ".", markersize=3)
        axes.set(xlim=(-top / 50, top), ylim=(-top / 50, top))
        axes.set_title(plain(", ".join(one.place[axis] for axis in board.rows)), fontsize=10, y=1)
        axes.tick_params(labelsize=8)
    figure.suptitle(plain(f"{board.title}: {caption}"), fontsize=10)
    figure.supxlabel("real", fontsize=10)
    figure.supylabel("synthetic", fontsize=10)
    return picture(figure, name, f"{board.title} ({caption})")


def _with_direction(cells: Cells, metric: str, axis: str) -> str:
    return plain(metric) + {1: " (higher is better)", -1: " (lower is better)", 0: ""}[cells.sign(metric, axis)]
