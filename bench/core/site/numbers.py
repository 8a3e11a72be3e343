"""How each number on a page was made, as the data that the page's script shows."""

from typing import Any

from bench.core.report.blocks import Estimate, file_name
from bench.core.report.repeat import Commands
from bench.core.report.series import Cells
from bench.core.results import Results
from bench.core.store import digest

_ID_DIGITS = 8


class Numbers:
    def __init__(self, results: Results) -> None:
        self._run = results.run
        self._cells = Cells(results)
        self._commands = Commands(results.run)
        self._entries: dict[str, dict[str, Any]] = {}

    def add(self, shown: Estimate, heading: str) -> str:
        """Returns its anchor, which for a cell of results.csv stays the same from run to run."""
        series = shown.series
        stored = self._cells.get(series.metric, series.place)
        derived = stored is None or stored.records != series.records
        entry: dict[str, Any] = {
            "metric": series.metric,
            "mean": series.mean,
            "half": series.half_width,
            "seeds": [[r.seed, r.value, r.n, r.reason and f"{r.status}: {r.reason}"] for r in series.records],
        }
        if not derived:
            entry |= {"place": series.place, "command": self._commands.cell(series.metric, series.place)}
        if shown.against:
            baseline, change = shown.against
            name = ", ".join(value for axis, value in baseline.place.items() if series.place.get(axis) != value)
            entry["against"] = [name, change.mean, change.p]
        identity = digest(heading) if derived else digest(series.metric, sorted(series.place.items()))
        anchor = file_name(f"n-{identity[:_ID_DIGITS]}", self._entries)
        self._entries[anchor] = entry
        return anchor

    def data(self) -> dict[str, Any]:
        facts = {key: self._run[key] for key in ("axes", "measures", "plugins", "settings")}
        return facts | {"command": self._commands.whole, "caveat": self._commands.caveat, "numbers": self._entries}
