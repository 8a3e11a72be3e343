"""The `bars` and `lines` boards, and the way from a matplotlib figure to a page."""

import io
import math
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Picture
from bench.core.report.series import Cells, Place, Series
from bench.core.report.tables import NO_VALUE, agrees, describe, laid_out, panels

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANEL_INCHES = (3.2, 3.0)
_PANELS_ACROSS = 4
_TITLE_CHARACTERS = 38
_TICK_CHARACTERS = 36
_Curves = list[list[Series | None]]
_Draw = Callable[["Axes", list[str], _Curves], list["Artist"]]


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=100)


def picture(figure: "Figure", name: str, caption: str = "") -> Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return Picture(name, caption or name, png.getvalue())


def plain(text: str) -> str:
    """matplotlib reads text between dollar signs as a formula."""
    return text.replace("$", r"\$")


def bars(cells: Cells, board: Board) -> list[Block]:
    """A bar for each of `rows`, in a group for each of `columns`, and a panel for each metric and `per`."""
    return _figure(cells, board, _draw_bars)


def lines(cells: Cells, board: Board) -> list[Block]:
    """A line for each of `rows` along the axis in `columns`, and a panel for each metric and `per`."""
    return _figure(cells, board, _draw_lines)


def _figure(cells: Cells, board: Board, draw: _Draw) -> list[Block]:
    series = [one for one in cells.select(board.metrics, board.where) if one.mean is not None]
    if not series:
        return []
    board = laid_out(cells, board, series)
    fixed = panels(cells, series, board.per)
    varying = [axis for axis in board.per if len({place.get(axis) for place in fixed}) > 1]
    spots = [(metric, place) for metric in board.metrics for place in fixed if _holds(series, metric, place)]
    names = panels(cells, series, board.rows)
    across = min(len(spots), _PANELS_ACROSS)
    down = math.ceil(len(spots) / across)
    width, legend_columns = max(_PANEL_INCHES[0] * across, 6.4), max(across, 2) + 1
    legend = 0.25 * math.ceil(len(names) / legend_columns) + 0.45
    height = _PANEL_INCHES[1] * down + legend
    figure = new_figure(width, height)
    # Fixed margins: matplotlib's own layout takes longer than all the rest of a cached run.
    figure.subplots_adjust(0.75 / width, 0.8 / height, 1 - 0.15 / width, 1 - legend / height, 0.3, 0.6)
    scales: dict[str, Axes] = {}
    for position, (metric, place) in enumerate(spots, 1):
        # One scale for a metric, or its panels could not be compared by eye.
        axes = figure.add_subplot(down, across, position, sharey=scales.get(metric))
        scales.setdefault(metric, axes)
        steps = panels(cells, [one for one in series if agrees(one, place)], board.columns)
        curves = [[cells.get(metric, {**place, **step, **name}) for step in steps] for name in names]
        handles = draw(axes, list(map(_label, steps)), curves)
        title = describe({axis: place[axis] for axis in varying if axis in place})
        axes.set_title(plain(textwrap.fill(title, _TITLE_CHARACTERS)), fontsize=9, y=1)
        axes.set(xlabel=", ".join(board.columns), ylabel=plain(metric))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles, list(map(_label, names)), loc="upper center", ncols=legend_columns, frameon=False)
    shared = describe({axis: value for axis, value in fixed[0].items() if axis not in varying})
    return [picture(figure, board.title, f"{board.title} ({shared})" if shared else board.title)]


def _holds(series: list[Series], metric: str, place: Place) -> bool:
    return any(one.metric == metric and agrees(one, place) for one in series)


def _label(place: Place) -> str:
    return plain(", ".join(filter(None, place.values()))) or NO_VALUE


def _numbers(curve: list[Series | None]) -> tuple[np.ndarray, np.ndarray]:
    means = np.array([one and one.mean for one in curve], dtype=float)
    return means, np.nan_to_num(np.array([one and one.half_width for one in curve], dtype=float))


def _name_steps(axes: "Axes", steps: list[str]) -> None:
    crowded = len(steps) * max(map(len, steps)) > _TICK_CHARACTERS
    axes.set_xticks(range(len(steps)), steps, rotation=25 if crowded else 0, ha="right" if crowded else "center")


def _draw_bars(axes: "Axes", steps: list[str], curves: _Curves) -> list["Artist"]:
    width = 0.8 / len(curves)
    handles: list[Artist] = []
    for index, curve in enumerate(curves):
        means, errors = _numbers(curve)
        centres = np.arange(len(steps)) - 0.4 + (index + 0.5) * width
        handles.append(axes.bar(centres, means, width, hatch="//" * (index // 10))[0])
        axes.vlines(centres, means - errors, means + errors, color="black", linewidth=0.8)
        # A gap alone would read as zero.
        for centre in centres[np.isnan(means)]:
            axes.annotate("×", (centre, 0.02), xycoords=("data", "axes fraction"), ha="center", color=f"C{index}")
    axes.set_xlim(-0.5, len(steps) - 0.5)
    _name_steps(axes, steps)
    return handles


def _draw_lines(axes: "Axes", steps: list[str], curves: _Curves) -> list["Artist"]:
    try:
        positions = np.array(steps, dtype=float)
    except ValueError:
        positions = np.arange(len(steps), dtype=float)
        _name_steps(axes, steps)
    order = np.argsort(positions)
    handles: list[Artist] = []
    for index, curve in enumerate(curves):
        means, errors = _numbers(curve)
        known = order[np.isfinite(means[order])]
        x, means, errors = positions[known], means[known], errors[known]
        (line,) = axes.plot(x, means, linestyle=("-", "--", ":")[index // 10 % 3], marker="o", markersize=3)
        axes.fill_between(x, means - errors, means + errors, color=line.get_color(), alpha=0.15, linewidth=0)
        handles.append(line)
    return handles
