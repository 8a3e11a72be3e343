"""An attack with few queries against another with many."""

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Paragraph, Table
from bench.core.report.series import Cells
from bench.core.report.tables import estimate, mark, panels
from bench.plugins.iqa.boards.grid import protocol


def race(cells: Cells, board: Board) -> list[Block]:
    """`where` lists two attacks and two limits: the challenger's first, then its rival's."""
    ours, theirs = ({"attack": a, "limit": n} for a, n in zip(board.where["attack"], board.where["limit"], strict=True))
    rivals = cells.select(["gain"], {**board.where, **{axis: [value] for axis, value in theirs.items()}})
    blocks: list[Block] = []
    for fixed in panels(cells, rivals, ["dataset", "budget"]):
        found = [(cells.get("gain", one.place | ours), one) for one in rivals if fixed.items() <= one.place.items()]
        pairs = [(a, b) for a, b in found if a and a.mean is not None and b.mean is not None]
        if not pairs:
            continue
        rows = [
            [b.place["model"], estimate(b), estimate(a) + mark(change)]
            for (a, b), change in zip(pairs, cells.changes(pairs), strict=True)
        ]
        reached = sum((a.mean or 0) >= (b.mean or 0) for a, b in pairs)
        names = [f"{side['attack']} with {side['limit']} queries" for side in (theirs, ours)]
        verdict = f"The mean gain of {names[1]} reaches that of {names[0]} on {reached} of {len(pairs)} models."
        blocks += [Paragraph(f"{protocol(cells, [one for pair in pairs for one in pair])} {verdict}")]
        blocks += [Table(["model", *names], rows)]
        cells.shown.update(one for pair in pairs for one in pair)
    return blocks
