"""Each defense against the strongest attack of each kind, to show where white-box attacks were misled."""

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Table
from bench.core.report.series import Cells, Series
from bench.core.report.tables import ABSENT, estimate, panels

_AXES = ["dataset", "model", "goal", "budget", "defense"]
_KINDS = ("white-box, adaptive", "white-box, by transfer", "black-box")
_FLAG = "⚠ black-box is stronger"


def adaptive(cells: Cells, board: Board) -> list[Block]:
    """The highest `asr` of each kind among the attacks on edges. Transfer is from the undefended model."""
    series = [one for one in cells.select(["asr"], board.where) if one.mean is not None]
    places = panels(cells, series, _AXES)
    axes = [axis for axis in _AXES if axis == "defense" or len({place[axis] for place in places}) > 1]
    rows = []
    for place in places:
        own = [one for one in series if place.items() <= one.place.items()]
        white, transfer, black = (
            max((one for one in own if _kind(cells, one) == kind), key=lambda one: one.mean or 0, default=None)
            for kind in _KINDS
        )
        if white and black:
            flag = _FLAG if (black.mean or 0) > (white.mean or 0) + 1e-9 else ""
            rows.append([*(place[axis] for axis in axes), flag, *map(_cell, (white, transfer, black))])
    return [Table([*axes, "flag", *_KINDS], rows, len(axes) + 1)] if rows else []


def _kind(cells: Cells, series: Series) -> str | None:
    sees, _, changes = cells.plugin("attack", series.place["attack"])["threat"].partition("; ")
    white, source = "model" in sees, series.place.get("source", "")
    if changes != "changes edges":
        return None
    return {(True, ""): _KINDS[0], (True, "none"): _KINDS[1], (False, ""): _KINDS[2]}.get((white, source))


def _cell(series: Series | None) -> str:
    return estimate(series) + f" ({series.place['attack']})" if series else ABSENT
