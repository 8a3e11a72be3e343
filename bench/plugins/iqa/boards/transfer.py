"""The transfer matrix, as a picture and as tables."""

from typing import TYPE_CHECKING

import numpy as np

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Paragraph
from bench.core.report.drawing import new_figure, plain
from bench.core.report.plots import cached_picture
from bench.core.report.series import Cells
from bench.core.report.tables import agrees, describe, laid_out, panels, tables_of
from bench.plugins.iqa.boards.grid import protocol

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def transfer(cells: Cells, board: Board) -> list[Block]:
    """The gain on each of `rows` of what was made against each of `columns`."""
    series = [one for one in cells.select(["gain"], board.where) if one.place.get("source")]
    board = laid_out(cells, board, series)
    blocks: list[Block] = []
    for fixed in panels(cells, series, board.per):
        own = [one for one in series if agrees(one, fixed)]
        rows, columns = panels(cells, own, board.rows), panels(cells, own, board.columns)
        blocks += [*tables_of(cells, board, own), Paragraph(protocol(cells, own))]
        if len(rows) > 1 and len(columns) > 1:
            found = [[cells.get("gain", fixed | row | column) for column in columns] for row in rows]
            labels = [[", ".join(place.values()) for place in places] for places in (rows, columns)]
            title = describe({axis: fixed[axis] for axis in ("dataset", "attack")})
            gains = [[one and one.mean for one in row] for row in found]
            blocks.append(
                cached_picture(" ".join(["Transfer", *fixed.values()]), title, _matrix, title, gains, *labels)
            )
    return blocks


def _matrix(title: str, gains: list[list[float | None]], rows: list[str], columns: list[str]) -> "Figure":
    values = np.array(gains, dtype=float)
    reach = np.abs(np.nan_to_num(values)).max() or 1.0
    figure = new_figure(2.4 + 0.9 * len(columns), 1.4 + 0.45 * len(rows))
    figure.set_layout_engine("constrained")
    axes = figure.add_subplot()
    axes.imshow(values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if abs(value) > 0.6 * reach else "black"
        axes.text(column, row, "" if np.isnan(value) else f"{value:z.3f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(columns)), list(map(plain, columns)))
    axes.set_yticks(range(len(rows)), list(map(plain, rows)))
    axes.set(xlabel="trained against", ylabel="scored by", title=plain(f"gain, {title}"))
    return figure
