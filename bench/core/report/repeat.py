"""The commands that repeat a run, or one of its cells."""

import shlex
from collections.abc import Mapping
from typing import Any

from bench.core.planning.points import split_list

Option = tuple[str, str]


class Commands:
    """Built from run.json, whose departures are spelled as the options that caused them."""

    def __init__(self, run: Mapping[str, Any]) -> None:
        self._run = run
        call = run.get("call", {})
        spelled = [text.partition(" ") for text in run["departures"] if text.startswith("--")]
        self._options: list[Option] = [("--suite", call.get("suite", run["suite"]["name"]))]
        self._options += [(flag, value) for flag, _, value in spelled]
        self._options += [("--timeout", f"{call['timeout']:.10g}")] if call.get("timeout") else []
        self._gathered = set(call.get("gathered", ()))
        self._listed: dict[str, set[str]] = {}
        for product in run["suite"]["slices"]:
            for axis, values in product.items():
                self._listed.setdefault(axis, set()).update(values)
        self._picked = {value.partition("=")[0] for flag, value in self._options if flag == "--only"}

    @property
    def whole(self) -> str:
        return _line(self._options)

    @property
    def caveat(self) -> str:
        """Empty unless the run had functions that no command can name."""
        plugins = [plugin for own in self._run["plugins"].values() for plugin in own.values()]
        names = [plugin["plugin"] for plugin in plugins if plugin.get("reference") and ":" not in plugin["reference"]]
        advice = " came from a Python session. Save it to a file, and name it as file.py:function in the command."
        return ", ".join(dict.fromkeys(names)) + advice if names else ""

    def cell(self, metric: str, place: Mapping[str, str]) -> str:
        """The run narrowed to one cell and its baselines, or the whole of it where narrowing might change the cell."""
        named = {**place, "metric": self._run["measures"][metric]["plugin"]}
        open_to_picks = self._listed.keys() - self._gathered
        picks = {axis: self._spelled(axis, value) for axis, value in named.items() if value and axis in open_to_picks}
        unspellable = {axis for axis, value in picks.items() if split_list(value) != [value]}
        # A tuned choice may rest on parameters of plugins that the cell does not name.
        steered = self._run.get("tuning") and any(flag == "--set" for flag, _ in self._options)
        expanded = any(self._gives_way(axis, named[axis]) for axis in picks)
        if steered or expanded or self._picked & (self._gathered | unspellable):
            return self.whole
        involved = self._involved(named)
        kept = [
            (flag, value)
            for flag, value in self._options
            if flag != "--only" and (flag != "--set" or _owner(value) in involved)
        ]
        return _line(kept + [("--only", f"{axis}={picks[axis]}") for axis in picks if axis not in unspellable])

    def _gives_way(self, axis: str, value: str) -> bool:
        """Picking a plugin that has a grid gives its points, and not the plain row that it has as a control."""
        suite, facts = self._run["suite"], self._run["axes"].get(axis, {})
        owners = set(map(_owner, suite.get("grids", ())))
        gridded = value in owners or f"{facts.get('kind')}.{value}" in owners
        return gridded and value != facts.get("baseline") and axis not in suite.get("tune", ())

    def _spelled(self, axis: str, value: str) -> str:
        """A plain function is asked for by its file or module."""
        kind = "metric" if axis == "metric" else self._run["axes"][axis]["kind"]
        plugin = self._run["plugins"].get(kind, {}).get(value, {})
        return plugin["reference"] + value.removeprefix(plugin["plugin"]) if plugin.get("reference") else value

    def _involved(self, named: Mapping[str, str]) -> set[str]:
        """The owners of what may be set: a parameter of a plugin that the narrowed run lacks would be refused."""
        axes = self._run["axes"]
        values = {*named.values(), *(axis[key] for axis in axes.values() for key in ("baseline", "default"))}
        values.update(*(self._listed.get(axis, ()) for axis in self._gathered))
        names = {
            (kind, plugin.get("plugin", value))
            for kind, plugins in self._run["plugins"].items()
            for value, plugin in plugins.items()
            if value in values
        }
        return {"", *(name for _, name in names), *(f"{kind}.{name}" for kind, name in names)}


def _owner(assignment: str) -> str:
    return assignment.partition("=")[0].rpartition(".")[0]


def _line(options: list[Option]) -> str:
    return shlex.join(["bench", "run", *(word for option in options for word in option)])
