"""One cell, computed in this process: nothing is caught, silenced or stored, so that a debugger can follow it."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

from bench.core.discovery.registry import Registry
from bench.core.errors import BenchError, UsageError, unknown
from bench.core.execution.scores import Reading
from bench.core.execution.worker import compute
from bench.core.planning.points import plugin_of
from bench.core.planning.prepare import Plan, prepare
from bench.core.planning.request import Request
from bench.core.planning.shards import lineage
from bench.core.planning.suite import axis_values
from bench.core.store import Store
from bench.core.task import DONE, Outcome, Status, Task


class _Scratch(Store):
    """Reads the store, and keeps new results in memory: a debugger may have changed them."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.folder.parent)
        self._new: dict[str, bytes] = {}

    def adopt(self, key: str, *chunks: bytes) -> None:
        self._new[key] = b"".join(chunks)

    def export(self, key: str) -> bytes:
        return self._new.get(key) or super().export(key)


class DebugCell:
    """The first cell of a run that has the `wanted` values, or else those that `--only` picks.

    Its tasks that have all those values are computed again; the earlier ones only if the store lacks them.
    """

    def __init__(self, request: Request, wanted: Mapping[str, str]) -> None:
        registry = Registry()
        with prepare(request, registry) as self._plan:
            plan = self._plan
        self.confidential = plan.domain.confidential
        self.ran_trials = bool(plan.tried)
        self._wanted = {name: _spelled(plan, name, value, registry) for name, value in wanted.items()}
        self._wanted = self._wanted or {axis: values[0] for axis, values in plan.picks.items()}
        self._goal, row = _choose(plan, self._wanted)
        self.place = {name: value for name, value in row.items() if name not in plan.settings and value != ""}
        self._store, self._done = _Scratch(plan.store), set[Task]()

    def run(self) -> list[Reading]:
        if (outcome := self._goal.outcome) not in (None, DONE):
            assert outcome
            # A plugin that could not be imported fails here as it did in the worker.
            for task in lineage(self._goal) if outcome.status is Status.FAILED else ():
                for call in task.calls.values():
                    pkgutil.resolve_name(call.target)
            if trial := self._broken_trial(outcome):
                self._compute(trial)
            raise BenchError(f"{outcome.status}: {outcome.reason}")
        self._compute(self._goal)
        readings: list[Reading] = self._store[self._goal.key]
        return readings

    def _broken_trial(self, problem: Outcome) -> Task | None:
        """The task of tuning from which the cell has its problem. Inputs come first in `tried`."""
        causes = [
            task
            for task in self._plan.tried
            if task.outcome
            and task.outcome.status in (Status.FAILED, Status.TIMEOUT)
            and problem.reason.endswith(task.outcome.reason)
        ]
        return min(causes, key=lambda task: task.seed not in (None, self._goal.seed), default=None)

    def _compute(self, goal: Task) -> None:
        plan = self._plan
        for task in list(self._needed(goal)):
            order = plan.executor.order(task)._replace(store=self._store)
            # As a worker does, so that torch is there to be seeded.
            for target in (task.run, *(call.target for call in task.calls.values())):
                pkgutil.resolve_name(target)
            self._store[task.key] = compute(order, plan.capacity.threads)

    def _needed(self, task: Task) -> Iterator[Task]:
        wanted = self._wanted.items()
        named = self._wanted and all(str(task.values.get(axis, "")) == plugin_of(value) for axis, value in wanted)
        again = task is self._goal or named or self._plan.request.fresh
        if task not in self._done and (again or task.key not in self._plan.store):
            self._done.add(task)
            for source in task.sources():
                yield from self._needed(source)
            yield task


def _spelled(plan: Plan, name: str, value: str, registry: Registry) -> str:
    return value if name == "seed" else axis_values(plan.domain, name, value, registry, plan.suite.domain)[0]


def _choose(plan: Plan, wanted: Mapping[str, str]) -> tuple[Task, dict[str, Any]]:
    cells = [(goal, row) for goal in plan.goals for row in goal.rows]
    for axis, value in wanted.items():
        if not (kept := [(goal, row) for goal, row in cells if str(row.get(axis, "")) == value]):
            values = {str(row[axis]) for _, row in cells if row.get(axis, "") != ""}
            raise UsageError(f"--debug: no such cell is in this run: {unknown(axis, value, values)}")
        cells = kept
    hopeless = (Status.NOT_APPLICABLE, Status.UNAVAILABLE)
    return min(cells, key=lambda cell: (cell[0].outcome or DONE).status in hopeless)
