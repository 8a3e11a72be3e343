"""The core's tables, each stating its images and queries."""

from dataclasses import replace

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Fold, Heading, Paragraph, Table
from bench.core.report.series import Cells, Series
from bench.core.report.tables import agrees, describe, laid_out, panels, tables_of
from bench.core.task import Status


def grid(cells: Cells, board: Board) -> list[Block]:
    """A table is turned if it has more columns than rows. A board with nothing applicable says only why."""
    series = cells.select(board.metrics, board.where)
    records = [record for one in series for record in one.records]
    if all(record.status is Status.NOT_APPLICABLE for record in records):
        cells.shown.update(series)
        reasons = {record.reason.rpartition(": ")[2] for record in records}
        return [Paragraph(f"Not applicable: {reason}.") for reason in sorted(reasons)]
    return stated_tables(cells, board, series)


def stated_tables(cells: Cells, board: Board, series: list[Series]) -> list[Block]:
    board = laid_out(cells, board, series)
    blocks: list[Block] = []
    for fixed in (places := panels(cells, series, board.per)):
        own = [one for one in series if agrees(one, fixed)]
        wide = board.columns and len(panels(cells, own, board.columns)) > len(panels(cells, own, board.rows))
        turned = replace(board, rows=board.columns, columns=board.rows) if wide else board
        tables = [block for block in tables_of(cells, replace(turned, fold=False), own) if isinstance(block, Table)]
        title = describe({axis: value for axis, value in fixed.items() if any(p.get(axis) != value for p in places)})
        content: list[Block] = [Paragraph(protocol(cells, own)), *tables]
        blocks += [Fold(title or board.title, content)] if board.fold else [Heading(title, 3), *content][not title :]
    return blocks


def protocol(cells: Cells, series: list[Series]) -> str:
    """The images and queries behind these cells."""
    settings = cells.run["settings"]

    def listed(axis: str) -> str:
        return " or ".join(place[axis] for place in cells.places(series, [axis]) if place[axis])

    crop = f"cropped to {settings['side']}×{settings['side']}" if settings["side"] else "at full size"
    parts = [f"Images per seed: up to {settings['images']} of {listed('dataset')}, {crop}."]
    parts.append(f"Seeds: {cells.run['suite']['seeds']}.")
    if listed("limit"):
        parts.append(f"Queries per image: at most {listed('limit')}.")
    if listed("training"):
        parts.append(f"A trainer spends them on up to {settings['training_images']} images of {listed('training')}.")
    if listed("defense") not in ("", "none"):
        parts.append(f"Defense: {listed('defense')}.")
    if listed("budget"):
        parts.append(f"L∞ budget: {listed('budget')}.")
    return " ".join(parts)
