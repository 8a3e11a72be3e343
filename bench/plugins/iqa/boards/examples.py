"""Pictures before and after an attack, and their difference."""

import base64
import io
from typing import TYPE_CHECKING

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Paragraph
from bench.core.report.drawing import new_figure, plain
from bench.core.report.plots import cached_picture
from bench.core.report.series import Cells
from bench.core.report.tables import agrees, describe, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def examples(cells: Cells, board: Board) -> list[Block]:
    """A sheet for each combination of `per`, with a strip for each attack."""
    series = [one for one in cells.select(["example"], board.where) if one.mean is not None]
    cells.shown.update(series)
    blocks: list[Block] = []
    for fixed in panels(cells, series, board.per):
        own = [one for one in series if agrees(one, fixed)]
        details = [one.records[0].detail for one in own]
        strips = [
            (f"{one.place['attack']}: gain {one.mean:z.3f}, PSNR {d['psnr']:.1f} dB, L∞ {d['linf']:.3f}", d["jpeg"])
            for one, d in zip(own, details, strict=True)
        ]
        caption = f"Before, after and difference for {details[0]['image']}; {describe(fixed)}."
        blocks += [cached_picture(" ".join(["Examples", *fixed.values()]), caption, _sheet, strips)]
        blocks += [Paragraph(f"{caption} {details[0]['credit']}")]
    return blocks


def _sheet(strips: list[tuple[str, str]]) -> "Figure":
    from matplotlib.image import imread

    across = min(2, len(strips))
    down = -(-len(strips) // across)
    figure = new_figure(5.6 * across, 2.15 * down)
    figure.subplots_adjust(0.005, 0.005, 0.995, 1 - 0.13 / down, 0.03, 0.16)
    for position, (title, jpeg) in enumerate(strips, 1):
        axes = figure.add_subplot(down, across, position)
        axes.imshow(imread(io.BytesIO(base64.b64decode(jpeg)), format="jpeg"))
        axes.set_title(plain(title), fontsize=10, pad=3)
        axes.set_axis_off()
    return figure
