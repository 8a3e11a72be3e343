"""The `bars` and `lines` boards, and the way from a matplotlib figure to a page."""

import io
from collections.abc import Callable
from importlib import metadata
from typing import TYPE_CHECKING

from bench.core.discovery.fingerprint import Fingerprints
from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Picture
from bench.core.report.drawing import Panel, Point, chart
from bench.core.report.drawing import new_figure as new_figure
from bench.core.report.drawing import plain as plain
from bench.core.report.series import Cells, Place, Series
from bench.core.report.tables import NO_VALUE, agrees, describe, laid_out, panels
from bench.core.store import Store, cache_folder, digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture(figure: "Figure", name: str, caption: str = "") -> Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return Picture(name, caption or name, png.getvalue())


def cached_picture(name: str, caption: str, draw: Callable[..., "Figure"], *arguments: object) -> Picture:
    """`draw(*arguments)`, kept in the store: drawing takes longer than all the rest of a cached run.

    The arguments are keyed by their `repr`, so they must be text, numbers, and lists or tuples of them.
    """
    store = Store(cache_folder())
    code = Fingerprints(store).of(draw.__module__)
    key = digest(code, draw.__qualname__, metadata.version("matplotlib"), arguments)
    if key not in store:
        store[key] = picture(draw(*arguments), name).png
    return Picture(name, caption or name, store[key])


def bars(cells: Cells, board: Board) -> list[Block]:
    """A bar for each of `rows`, in a group for each of `columns`, and a panel for each metric and `per`."""
    return _chart(cells, board, "bars")


def lines(cells: Cells, board: Board) -> list[Block]:
    """A line for each of `rows` along the axis in `columns`, and a panel for each metric and `per`."""
    return _chart(cells, board, "lines")


def _chart(cells: Cells, board: Board, kind: str) -> list[Block]:
    series = cells.select(board.metrics, board.where)
    if all(one.mean is None for one in series):
        return []
    board = laid_out(cells, board, series)
    fixed = panels(cells, series, board.per)
    shared = {axis: value for axis, value in fixed[0].items() if all(place.get(axis) == value for place in fixed)}
    names = panels(cells, series, board.rows)
    drawn = []
    for metric in board.metrics:
        # Curves of an unbounded metric can differ tenfold between panels, and one scale would flatten most.
        own_scale = kind == "lines" and None in cells.run["measures"][metric]["range"]
        for place in fixed:
            own = [one for one in series if one.metric == metric and agrees(one, place)]
            if any(one.mean is not None for one in own):
                steps = panels(cells, own, board.columns)
                curves = [[_point(cells.get(metric, place | step | name)) for step in steps] for name in names]
                title = describe({axis: value for axis, value in place.items() if axis not in shared})
                drawn.append(Panel(title, metric, list(map(_label, steps)), curves, own_scale))
    condition = describe({axis: value for axis, value in shared.items() if axis not in cells.constants})
    legend = list(map(_label, names))
    return [cached_picture(board.title, "", chart, kind, legend, ", ".join(board.columns), drawn, condition)]


def _label(place: Place) -> str:
    return ", ".join(filter(None, place.values())) or NO_VALUE


def _point(series: Series | None) -> Point:
    return (series.mean, series.half_width) if series else (None, None)
