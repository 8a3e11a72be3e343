"""Turns finished tasks into sorted records."""

from collections.abc import Iterator
from functools import cache

from bench.core.domain import Domain
from bench.core.execution.scores import Reading, measures_of
from bench.core.planning.catalog import Catalog
from bench.core.results import Record, natural
from bench.core.store import Store
from bench.core.task import Status, Task

_DIGITS = 9


def collect(goals: list[Task], store: Store, catalog: Catalog, domain: Domain) -> tuple[list[str], list[Record]]:
    """The axes that any row depends on, and the rows."""
    cells = [(task, *entry) for task in goals for entry in _readings(task, store, catalog)]
    used = {name for task, reading, _ in cells for name in (*task.values, *reading.at)}
    extra = sorted({name for _, reading, _ in cells for name in reading.at} - {axis.name for axis in domain.axes})
    axes = [axis.name for axis in domain.axes if axis.name in used] + extra
    records = [
        Record(
            tuple([reading.at.get(axis) or task.values.get(axis, "") for axis in axes]),
            task.seed,
            reading.metric,
            None if reading.value is None else float(f"{reading.value:.{_DIGITS}g}") + 0.0,
            reading.n,
            status,
            reading.reason,
            reading.detail,
        )
        for task, reading, status in cells
    ]
    order = cache(lambda place: tuple(map(natural, place)))
    return axes, sorted(records, key=lambda r: (order(r.place), -1 if r.seed is None else r.seed, r.metric))


def _readings(task: Task, store: Store, catalog: Catalog) -> Iterator[tuple[Reading, Status]]:
    assert task.outcome
    if task.outcome.status is Status.OK:
        for reading in store[task.key]:
            yield reading, Status.NOT_APPLICABLE if reading.value is None else Status.OK
    else:
        method = catalog.methods["metric", task.values["metric"]]
        for name in measures_of(method.name, method.description.declaration):
            yield Reading(name, {}, None, None, task.outcome.reason, None), task.outcome.status
