"""Puts a run's page together: its boards, then whatever they left out, then how to read it."""

import pkgutil
from collections import Counter, defaultdict
from collections.abc import Callable

from bench.core.domain import Domain
from bench.core.errors import unknown
from bench.core.planning.suite import Board
from bench.core.report import plots, tables
from bench.core.report.blocks import Block, Bullets, Command, Fold, Heading, Paragraph, Table
from bench.core.report.repeat import Commands
from bench.core.report.series import Cells, Series
from bench.core.report.tuning import tuning
from bench.core.results import Results
from bench.core.task import Status

Renderer = Callable[[Cells, Board], list[Block]]
_KINDS: dict[str, Renderer] = {"table": tables.table, "bars": plots.bars, "lines": plots.lines}
_OPEN_CELLS = 40
_WIDEST = 6
_SHARD = "This is shard {number} of {total}, and has no boards. Give the folders of all {total} to bench report."
READING = (
    "A cell is the mean over seeds ± its 95% t-interval. ↑ and ↓ in a header give the better direction for the "
    "methods in the rows. ▲ and ▼ mark a value significantly above or below its baseline or control, by paired "
    "t-tests over seeds with Holm's correction within the column. The rank is in brackets; methods that the "
    "tests of all pairs cannot tell apart share a range, and ranks hold within one threat model and budget. "
    "The smallest detectable change is the true difference from the baseline that these seeds would find four "
    "times in five, for the column's median method: an unmarked cell may hide a change up to that size. A cell "
    "with a missing seed has no mean, and one seed gives no interval, mark or rank."
)


def compose(results: Results, domain: Domain) -> list[Block]:
    suite = results.run["suite"]
    if "shard" in results.run:
        return [Heading(suite["name"], 1), Paragraph(_SHARD.format(**results.run["shard"]), True), *_problems(results)]
    cells = Cells(results)
    page: list[Block] = [Heading(suite["name"], 1), *_paragraphs(suite["summary"]), *_paragraphs(suite["text"])]
    if throughout := tables.describe(cells.constants):
        page.append(Paragraph(f"Throughout: {throughout}."))
    if departures := results.run["departures"]:
        page.append(Paragraph(f"This is not the suite's standard run: {'; '.join(departures)}.", warning=True))
    for board in (Board(**fields) for fields in suite["boards"]):
        if _drawable(board, cells) and (blocks := _renderer(board.kind, domain)(cells, board)):
            page += [Heading(board.title), *_paragraphs(board.text), *blocks]
    return [*page, *_remainder(cells), *tuning(results.run), *_problems(results), *_reading(results)]


def problems(results: Results) -> list[tuple[Status, str, int]]:
    """Each reason why rows have no value, with their count."""
    counts = Counter((record.status, record.reason) for record in results.records if record.status is not Status.OK)
    return [(status, reason, count) for (status, reason), count in sorted(counts.items())]


def _drawable(board: Board, cells: Cells) -> bool:
    """A metric that could not be imported has one row without axes, and a domain's boards expect their axes."""
    series = cells.select(board.metrics or cells.run["measures"])
    unplaced = [not one.place and one.records[0].status is not Status.OK for one in series]
    return board.kind in _KINDS or not (any(unplaced) if board.metrics else all(unplaced))


def _renderer(kind: str, domain: Domain) -> Renderer:
    if kind not in (kinds := {*_KINDS, *domain.boards}):
        raise unknown("kind of board", kind, kinds)
    return _KINDS.get(kind) or pkgutil.resolve_name(domain.boards[kind])


def _paragraphs(text: str) -> list[Block]:
    return [Paragraph(part) for part in text.split("\n\n") if part.strip()]


def _remainder(cells: Cells) -> list[Block]:
    """Tables for the cells that no board shows, such as those of an outside metric."""
    blocks: list[Block] = []
    for metric in cells.run["measures"]:
        shapes: dict[tuple[str, ...], list[Series]] = defaultdict(list)
        for series in cells.select([metric]):
            if series not in cells.shown:
                shapes[tuple(series.place)].append(series)
        drawn = [
            block
            for axes, left in shapes.items()
            for block in tables.tables_of(cells, _layout(cells, axes, left), left)
        ]
        if drawn:
            blocks += [Fold(metric, drawn)] if sum(map(len, shapes.values())) > _OPEN_CELLS else drawn
    return [Heading("Further results" if cells.run["suite"]["boards"] else "Results"), *blocks] if blocks else []


def _layout(cells: Cells, axes: tuple[str, ...], series: list[Series]) -> Board:
    """Methods go down the rows, and plain values across where they fit."""
    varying = [axis for axis in axes if axis not in cells.constants]
    methods = [axis for axis in varying if cells.kind(axis)] or [axis for axis in axes if cells.kind(axis)][-1:]
    plain = [axis for axis in varying if axis not in methods]
    metric = series[0].metric
    if methods and len(cells.places(series, plain)) <= _WIDEST:
        return Board(metric, metrics=[metric], rows=methods, columns=plain)
    return Board(metric, metrics=[metric], rows=plain + methods)


def _problems(results: Results) -> list[Block]:
    rows = [[str(status), reason, str(count)] for status, reason, count in problems(results)]
    return [Heading("Cells without a value"), Table(["status", "reason", "rows"], rows, 2)] if rows else []


def _reading(results: Results) -> list[Block]:
    run = results.run
    commands = Commands(run)
    methods = [
        (f"{name} ({kind})", f"{plugin['summary']} {_settings(plugin['parameters'])}")
        for kind, plugins in run["plugins"].items()
        if kind != "metric"
        for name, plugin in plugins.items()
    ]
    protocol = _settings({"size": run["suite"]["size"], "seeds": run["suite"]["seeds"], **run["settings"]})
    return [
        Heading("How to read this page"),
        Paragraph(READING),
        Paragraph(f"Protocol {protocol}. Every value is in results.csv; versions and checksums are in run.json."),
        Paragraph("This command repeats the run:"),
        Command(commands.whole),
        *_paragraphs(commands.caveat),
        Bullets([(name, measure["summary"]) for name, measure in run["measures"].items()]),
        Fold("Methods and their parameters", [Bullets(methods)]),
    ]


def _settings(values: dict[str, object]) -> str:
    return f"({', '.join(f'{name} = {value}' for name, value in values.items())})" if values else ""
