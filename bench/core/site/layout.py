"""A page's blocks as nested sections, with what the template needs beside their text."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bench.core.report import latex
from bench.core.report.blocks import Block, Estimate, Fold, Heading, Paragraph, Picture, Table, file_name
from bench.core.report.markdown import PLOT_PATH
from bench.core.results import Results
from bench.core.site.numbers import Numbers

_PARTS = re.compile(r"([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?%?)( ± \S+)?( [▲▼])?( \(\d+(?:–\d+)?\))?( .*)?", re.DOTALL)


@dataclass
class Section:
    title: str
    anchor: str
    level: int
    """0 for a fold."""
    parts: list[Any] = field(default_factory=list)


class Figure(NamedTuple):
    path: str
    caption: str
    width: int
    height: int


class Cell(NamedTuple):
    """`bar` places the interval's ends and the mean on its column's scale, in percent."""

    text: str
    value: float | None = None
    interval: str = ""
    mark: str = ""
    rank: str = ""
    note: str = ""
    anchor: str = ""
    bar: tuple[int, int, int] | None = None


class Sheet(NamedTuple):
    table: Table
    rows: list[list[Cell]]
    columns: list[list[Cell]]
    title: str
    tex: str


class Layout:
    """`files` are the LaTeX tables. Pictures have the paths that the Markdown page gives them."""

    def __init__(self, results: Results, page: list[Block]) -> None:
        self.numbers = Numbers(results)
        self.figures: dict[str, Figure] = {}
        self.files: dict[str, str] = {}
        self._suite = results.run["suite"]["name"]
        self._anchors = {"main", "filter", "how", "numbers", "origin"}
        self.top = Section("", "", 1)
        masthead = (Heading(self._suite, 1), Paragraph(results.run["suite"]["summary"]))
        self._fill(self.top, [block for block in page if block not in masthead], [])

    def _fill(self, top: Section, blocks: list[Block], titles: list[str]) -> None:
        opened = [top]
        for block in blocks:
            while isinstance(block, Heading) and len(opened) > 1 and opened[-1].level >= block.level:
                opened.pop()
            path = [*titles, *(section.title for section in opened[1:])]
            match block:
                case Heading(text, level):
                    opened.append(self._section(opened[-1], text, level))
                case Fold(title, inner):
                    self._fill(self._section(opened[-1], title, 0), inner, [*path, title])
                case Table():
                    opened[-1].parts.append(self._sheet(block, ": ".join(dict.fromkeys(path)) or self._suite))
                case Picture(name, caption, png):
                    file = file_name(name, self.figures, PLOT_PATH)
                    self.figures[file] = Figure(file, caption, int.from_bytes(png[16:20]), int.from_bytes(png[20:24]))
                    opened[-1].parts.append(self.figures[file])
                case _:
                    opened[-1].parts.append(block)

    def _section(self, parent: Section, title: str, level: int) -> Section:
        self._anchors.add(anchor := file_name(title, self._anchors))
        parent.parts.append(section := Section(title, anchor, level))
        return section

    def _sheet(self, table: Table, title: str) -> Sheet:
        tex = file_name(title, self.files, "tables/{}.tex")
        label = f"{self._suite}:{tex.removeprefix('tables/').removesuffix('.tex')}"
        self.files[tex] = latex.floats(table, title, label)
        names = [repr((title, row[: table.labels])) for row in table.rows]
        columns = [
            [Cell(text) for text in texts] if at < table.labels else self._column(texts, names, table.header[at])
            for at, texts in enumerate(zip(*table.rows, strict=True))
        ]
        return Sheet(table, [list(row) for row in zip(*columns, strict=True)], columns, title, tex)

    def _column(self, texts: tuple[str, ...], names: list[str], header: str) -> list[Cell]:
        spans = {at: span for at, text in enumerate(texts) if (span := _span(text))}
        low = min((span[0] for span in spans.values()), default=0.0)
        width = max((span[2] for span in spans.values()), default=0.0) - low
        cells = []
        for at, text in enumerate(texts):
            anchor = self.numbers.add(text, names[at] + header) if isinstance(text, Estimate) else ""
            if not (parts := _PARTS.fullmatch(text)):
                cells.append(Cell(text, anchor=anchor))
                continue
            mean, interval, mark, rank, note = parts.groups("")
            exact = text.series.mean if isinstance(text, Estimate) else None
            value = float(mean.removesuffix("%")) if exact is None else exact
            cell = Cell(mean, value, interval, mark, rank, note, anchor)
            if at in spans and len(spans) > 1 and width > 1e-9:
                start, middle, end = (round(100 * (point - low) / width) for point in spans[at])
                cell = cell._replace(bar=(start, middle, end))
            cells.append(cell)
        return cells


def _span(text: str) -> tuple[float, float, float] | None:
    if not isinstance(text, Estimate) or text.series.mean is None or text.series.half_width is None:
        return None
    return text.series.mean - text.series.half_width, text.series.mean, text.series.mean + text.series.half_width
