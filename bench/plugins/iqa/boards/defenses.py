"""Each defense's effect on an attack beside its cost on clean images."""

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block
from bench.core.report.series import Cells
from bench.core.report.tables import agrees
from bench.plugins.iqa.boards.grid import stated_tables


def defenses(cells: Cells, board: Board) -> list[Block]:
    """Only where some defense ran: the undefended cells of other slices have their own board."""
    series = cells.select(board.metrics, board.where)
    defended = [one.place for one in series if one.place["defense"] != "none" and "attack" in one.place]
    return stated_tables(
        cells,
        board,
        [one for one in series if any(agrees(one, place | {"defense": one.place["defense"]}) for place in defended)],
    )
