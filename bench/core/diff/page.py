"""A comparison of runs as a page."""

from collections import Counter

from bench.core.diff.compare import Diff, Entry, Verdict
from bench.core.diff.protocol import PROTOCOL, Difference
from bench.core.report.blocks import Block, Bullets, Heading, Paragraph, Table
from bench.core.report.tables import NO_VALUE, describe

_LISTED = 30
_LISTED_AS_NOISE = 5


def compose(diff: Diff) -> list[Block]:
    page: list[Block] = []
    for suite, differences in diff.differences.items():
        entries = [entry for entry in diff.entries if entry.suite == suite]
        counts = Counter(entry.verdict for entry in entries)
        tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
        page += [Heading(f"Changes in {suite}"), Paragraph(f"Cells: {tally or 'none'}."), *_making(differences)]
        for verdict in Verdict:
            if counts[verdict] and verdict is not Verdict.SAME:
                page += _listing(verdict, [entry for entry in entries if entry.verdict is verdict])
    regressions = sum(entry.regressed for entry in diff.entries)
    cells = f"{regressions:,} cell{'s' * (regressions > 1)}"
    return [*page, Paragraph(f"Regression in {cells}." if regressions else "No regression.")]


def _making(differences: list[Difference]) -> list[Block]:
    blocks: list[Block] = []
    protocol = [one for one in differences if one.topic in PROTOCOL]
    if protocol:
        blocks += [Paragraph("The protocol changed, so the runs do not measure quite the same:"), _bullets(protocol)]
    others = [one for one in differences if one.topic not in (*PROTOCOL, "code")]
    if code := [one.name.removesuffix(": code") for one in differences if one.topic == "code"]:
        blocks.append(Paragraph(f"Other code or libraries behind: {', '.join(code)}."))
    return blocks + ([Paragraph("Also different:"), _bullets(others)] if others else [])


def _bullets(differences: list[Difference]) -> Bullets:
    return Bullets([(one.name, f"({one.topic}) {one.old} → {one.new}") for one in differences])


def _listing(verdict: Verdict, entries: list[Entry]) -> list[Block]:
    """The largest changes first."""
    limit = _LISTED_AS_NOISE if verdict is Verdict.NOISE else _LISTED
    shown = sorted(entries, key=_relative_change, reverse=True)[:limit]
    columns = {
        "metric": [entry.metric for entry in shown],
        "cell": [describe(entry.place) for entry in shown],
        "note": [entry.note for entry in shown],
        "old": [_number(entry.old) for entry in shown],
        "new": [_number(entry.new) for entry in shown],
        "p": ["" if entry.p is None else f"{entry.p:.2g}" for entry in shown],
    }
    filled = {name: texts for name, texts in columns.items() if any(texts)}
    table = Table(list(filled), [list(row) for row in zip(*filled.values(), strict=True)], list(filled).index("old"))
    more = [Paragraph(f"And {len(entries) - limit:,} more; --json lists all.")] * (len(entries) > limit)
    return [Heading(verdict.capitalize(), 3), table, *more]


def _relative_change(entry: Entry) -> float:
    if entry.old is None or entry.new is None:
        return float(entry.regressed)
    return abs(entry.new - entry.old) / (max(abs(entry.old), abs(entry.new)) or 1)


def _number(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:z.5g}"
