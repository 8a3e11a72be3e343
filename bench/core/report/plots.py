"""The `bars` and `lines` boards, and the way from a matplotlib figure to a page."""

import io
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Picture
from bench.core.report.series import Cells, Series
from bench.core.report.tables import agrees, describe, laid_out, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANEL_INCHES = (3.2, 2.7)
_PANELS_ACROSS = 4
_Curves = dict[str, list[Series | None]]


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


def _figure(cells: Cells, board: Board, draw: "Callable[[Axes, list[str], _Curves], None]") -> list[Block]:
    series = [one for one in cells.select(board.metrics, board.where) if one.mean is not None]
    if not series:
        return []
    board = laid_out(cells, board, series)
    fixed = panels(cells, series, board.per)
    varying = [axis for axis in board.per if len({place.get(axis) for place in fixed}) > 1]
    spots = [(metric, place) for metric in board.metrics if cells.select([metric]) for place in fixed]
    names = panels(cells, series, board.rows)
    across = min(len(spots), _PANELS_ACROSS)
    down = math.ceil(len(spots) / across)
    width, legend_columns = max(_PANEL_INCHES[0] * across, 6.4), max(across, 2) + 1
    legend = 0.25 * math.ceil(len(names) / legend_columns) + 0.45
    height = _PANEL_INCHES[1] * down + legend
    figure = new_figure(width, height)
    # Fixed margins: matplotlib's own layout takes longer than all the rest of a cached run.
    figure.subplots_adjust(0.75 / width, 0.55 / height, 1 - 0.15 / width, 1 - legend / height, 0.3, 0.45)
    for position, (metric, place) in enumerate(spots, 1):
        axes = figure.add_subplot(down, across, position)
        steps = panels(cells, [one for one in series if agrees(one, place)], board.columns)
        curves = {
            plain(", ".join(name.values())): [cells.get(metric, {**place, **step, **name}) for step in steps]
            for name in names
        }
        draw(axes, [plain(", ".join(step.values())) for step in steps], curves)
        title = ", ".join(place[axis] for axis in varying if axis in place)
        axes.set_title(plain(title), fontsize=10, y=1)
        axes.set(xlabel=", ".join(board.columns), ylabel=plain(metric))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="upper center", ncols=legend_columns, frameon=False)
    shared = describe({axis: value for axis, value in fixed[0].items() if axis not in varying})
    return [picture(figure, board.title, f"{board.title} ({shared})" if shared else board.title)]


def _numbers(curve: list[Series | None]) -> tuple[np.ndarray, np.ndarray]:
    means = np.array([one and one.mean for one in curve], dtype=float)
    return means, np.nan_to_num(np.array([one and one.half_width for one in curve], dtype=float))


def _draw_bars(axes: "Axes", steps: list[str], curves: _Curves) -> None:
    width = 0.8 / len(curves)
    for index, (name, curve) in enumerate(curves.items()):
        means, errors = _numbers(curve)
        centres = np.arange(len(steps)) - 0.4 + (index + 0.5) * width
        axes.bar(centres, means, width, label=name, hatch="//" * (index // 10))
        axes.vlines(centres, means - errors, means + errors, color="black", linewidth=0.8)
    axes.set_xticks(range(len(steps)), steps)


def _draw_lines(axes: "Axes", steps: list[str], curves: _Curves) -> None:
    try:
        positions = np.array(steps, dtype=float)
    except ValueError:
        positions = np.arange(len(steps), dtype=float)
        axes.set_xticks(positions, steps)
    for index, (name, curve) in enumerate(curves.items()):
        means, errors = _numbers(curve)
        known = np.isfinite(means)
        x, means, errors = positions[known], means[known], errors[known]
        style = ("-", "--", ":")[index // 10 % 3]
        (line,) = axes.plot(x, means, linestyle=style, marker="o", markersize=3, label=name)
        axes.fill_between(x, means - errors, means + errors, color=line.get_color(), alpha=0.15, linewidth=0)
