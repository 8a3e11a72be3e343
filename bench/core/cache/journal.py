"""A note of each plan that was run: its tasks, and what their keys were made from."""

import contextlib
import json
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bench.core.store import Store, digest, write_atomically
from bench.core.task import Task

if TYPE_CHECKING:
    from bench.core.planning.prepare import Plan

Facts = dict[str, dict[str, str]]
"""For each part of a run, such as a plugin or a stage, what its share of the keys was made from."""
HARNESS = "the harness"


class Journal(NamedTuple):
    """`call` is the same for runs of one command. `slots` gives each key the place of its task in a plan."""

    path: Path
    used: float
    title: str
    call: str
    facts: Facts
    slots: dict[str, str]


def record(plan: "Plan") -> None:
    """A plan that has been run before only has its time renewed."""
    suite, request = plan.suite, plan.request
    call = digest(suite.name, os.path.abspath(request.suite) if request.suite != suite.name else "", plan.departures)
    path = plan.store.folder / "runs" / f"{digest(suite.domain)[:8]}-{digest(call, plan.key, request.shard)}.json"
    # A full or read-only cache is reported where a result has to be written.
    with contextlib.suppress(OSError):
        if path.exists():
            path.touch()
            return
        slots = Slots(plan)
        content = {
            "title": f"{suite.name} ({suite.size})",
            "call": digest(call, request.shard),
            "facts": facts_of(plan),
            "slots": {task.key: slots.of(task) for task in (*plan.tried, *plan.tasks)},
        }
        write_atomically(path, json.dumps(content).encode())


def journals(store: Store, domain: str = "") -> Iterator[Journal]:
    """The most recently used first. One that is damaged is passed over."""
    times = {}
    for path in store.folder.glob(f"runs/{digest(domain)[:8] if domain else ''}*.json"):
        with contextlib.suppress(OSError):
            times[path] = path.stat().st_mtime_ns
    for path in sorted(times, key=times.__getitem__, reverse=True):
        with contextlib.suppress(OSError, ValueError, TypeError):
            yield Journal(path, times[path] / 1e9, **json.loads(path.read_bytes()))


class Slots:
    """A task's place stays the same when code, parameters, files or settings change, which its key does not."""

    def __init__(self, plan: "Plan") -> None:
        self._settings = plan.settings
        self._known: dict[Task, str] = {}

    def of(self, task: Task) -> str:
        if task not in self._known:
            place = sorted(item for item in task.values.items() if item[0] not in self._settings)
            self._known[task] = digest(task.run, task.label, place, *map(self.of, task.sources()))[:16]
        return self._known[task]


def facts_of(plan: "Plan") -> Facts:
    code = plan.fingerprints.parts
    machine = {"Python": platform.python_version(), "the processor": platform.machine()}
    capacity = {"threads": plan.capacity.threads, "the device": f"{plan.capacity.device} {plan.card}".strip()}
    facts: dict[str, dict[str, Any]] = {HARNESS: machine | capacity | code("bench.core.execution.worker")}
    facts |= {run: code(run) for run in {task.run for task in plan.tasks}}
    facts |= {f"setting {name}": {name: value} for name, value in plan.settings.items()}
    facts |= {f"seed {seed}": {} for seed in range(plan.suite.seeds)}
    plain = [axis.name for axis in plan.domain.axes if not axis.kind]
    facts |= {f"{axis} {value}": {} for one in plan.suite.slices for axis in plain for value in one.get(axis, ())}
    for method in plan.methods:
        files = method.files if isinstance(method.files, dict) else {}
        defaults = {name: setting.default for name, setting in method.description.parameters.items()}
        facts[f"{method.plugin.kind} {method.name!r}"] = (
            code(method.plugin.target)
            | {f"{method.plugin.name}.{name}": value for name, value in (defaults | method.params).items()}
            | {f"file {name}": content for name, content in files.items()}
            | {f"function {method.plugin.name}": method.plugin.target}
        )
    return {part: {name: str(value) for name, value in known.items()} for part, known in facts.items()}
