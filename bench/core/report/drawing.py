"""Draws a chart from plain numbers and labels, so that its picture can be kept under their hash."""

import math
import textwrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANEL_INCHES = (3.2, 2.3)
_PANELS_ACROSS = 4
_CHARACTERS_AN_INCH = 12
_COLOURS = 10

Point = tuple[float | None, float | None]
"""A mean and the half-width of its interval."""


class Panel(NamedTuple):
    """`curves` has a point at each of `steps` for each name in the chart's legend."""

    title: str
    metric: str
    steps: list[str]
    curves: list[list[Point]]
    own_scale: bool = False


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=100)


def plain(text: str) -> str:
    """matplotlib reads text between dollar signs as a formula."""
    return text.replace("$", r"\$")


def chart(kind: str, legend: list[str], step_name: str, panels: list[Panel], condition: str) -> "Figure":
    """`condition` says what all panels have in common."""
    across = min(len(panels), _PANELS_ACROSS)
    down = math.ceil(len(panels) / across)
    width = max(_PANEL_INCHES[0] * across, 6.4)
    room = int(width / across * _CHARACTERS_AN_INCH)
    legend_columns = max(1, int(width * _CHARACTERS_AN_INCH) // (max(map(len, legend)) + 7))
    figure = new_figure(width, (_PANEL_INCHES[1] + 0.5) * down + 0.25 * math.ceil(len(legend) / legend_columns))
    figure.set_layout_engine("constrained")
    scales: dict[str, Axes] = {}
    for position, panel in enumerate(panels, 1):
        # One scale for a metric, or its panels could not be compared by eye.
        axes = figure.add_subplot(down, across, position, sharey=None if panel.own_scale else scales.get(panel.metric))
        scales.setdefault(panel.metric, axes)
        curves = np.array(panel.curves, dtype=float)
        draw = _bars if kind == "bars" else _lines
        handles = draw(axes, panel.steps, curves[..., 0], np.nan_to_num(curves[..., 1]), room)
        axes.set_title(plain(textwrap.fill(panel.title, room)), fontsize=10)
        axes.set(xlabel=step_name, ylabel=plain(panel.metric))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles, list(map(plain, legend)), loc="outside upper center", ncols=legend_columns, frameon=False)
    if condition:
        figure.supxlabel(plain(f"At {condition}"), fontsize=9)
    return figure


def _name_steps(axes: "Axes", steps: list[str], room: int) -> None:
    crowded = len(steps) * max(map(len, steps)) > room
    labels = list(map(plain, steps))
    axes.set_xticks(range(len(steps)), labels, rotation=30 if crowded else 0, ha="right" if crowded else "center")


def _bars(axes: "Axes", steps: list[str], means: np.ndarray, errors: np.ndarray, room: int) -> list["Artist"]:
    width = 0.8 / len(means)
    handles: list[Artist] = []
    for index, (mean, error) in enumerate(zip(means, errors, strict=True)):
        centres = np.arange(len(steps)) - 0.4 + (index + 0.5) * width
        handles.append(axes.bar(centres, mean, width, color=f"C{index}", hatch="//" * (index // _COLOURS))[0])
        axes.vlines(centres, mean - error, mean + error, color="black", linewidth=0.8)
        # A gap alone would read as zero.
        for centre in centres[np.isnan(mean)]:
            axes.text(centre, 0.02, "×", transform=axes.get_xaxis_transform(), ha="center", color=f"C{index}")
    axes.set_xlim(-0.5, len(steps) - 0.5)
    _name_steps(axes, steps, room)
    return handles


def _lines(axes: "Axes", steps: list[str], means: np.ndarray, errors: np.ndarray, room: int) -> list["Artist"]:
    try:
        positions = np.array(steps, dtype=float)
    except ValueError:
        positions = np.arange(len(steps), dtype=float)
        _name_steps(axes, steps, room)
    order = np.argsort(positions)
    handles: list[Artist] = []
    for index, (mean, error) in enumerate(zip(means, errors, strict=True)):
        known = order[np.isfinite(mean[order])]
        x, y, half = positions[known], mean[known], error[known]
        style = ("-", "--", ":")[index // _COLOURS % 3]
        handles += axes.plot(x, y, color=f"C{index}", linestyle=style, marker="o", markersize=3)
        axes.fill_between(x, y - half, y + half, color=f"C{index}", alpha=0.15, linewidth=0)
    return handles
