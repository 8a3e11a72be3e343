"""Turns finished tasks into sorted records."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache

from bench.core.domain import Domain
from bench.core.errors import ContractError
from bench.core.execution.scores import Reading
from bench.core.planning.catalog import Method
from bench.core.results import Record, natural
from bench.core.store import Store
from bench.core.task import Status, Task

_DIGITS = 9


def collect(goals: list[Task], store: Store, methods: list[Method], domain: Domain) -> tuple[list[str], list[Record]]:
    """The axes that any row depends on, and the rows."""
    metrics = {method.name: method for method in methods if method.plugin.kind == "metric"}
    cells = [
        (row, *entry) for task in goals for row in task.rows for entry in _readings(task, store, metrics[row["metric"]])
    ]
    curves = {name for _, reading, _ in cells for name in reading.at}
    used = {name for task in goals for name in task.values} - domain.settings.keys()
    axes = axis_order(curves | used.intersection(axis.name for axis in domain.axes), domain)
    # A curve's axis may share its name with a setting, such as the limit of queries.
    planned = set(axes) - domain.settings.keys()
    records = [
        Record(
            tuple([reading.at.get(axis) or (row.get(axis, "") if axis in planned else "") for axis in axes]),
            row.get("seed"),
            reading.metric,
            None if reading.value is None else float(f"{reading.value:.{_DIGITS}g}") + 0.0,
            reading.n,
            status,
            reading.reason,
            reading.detail,
        )
        for row, reading, status in cells
    ]
    return axes, in_order(records)


def axis_order(names: Collection[str], domain: Domain) -> list[str]:
    """The domain's axes come in its order, before those of curves that it does not declare."""
    declared = [axis.name for axis in domain.axes]
    return [name for name in declared if name in names] + sorted(set(names).difference(declared))


def in_order(records: list[Record]) -> list[Record]:
    if len({record[:3] for record in records}) < len(records):
        ((place, _, metric), _), *_ = Counter(record[:3] for record in records).most_common(1)
        raise ContractError(
            f"two cells give {metric} at {', '.join(filter(None, place))}; check the `at` of its scores"
        )
    order = cache(lambda place: tuple(map(natural, place)))
    return sorted(records, key=lambda r: (order(r.place), -1 if r.seed is None else r.seed, r.metric))


def _readings(task: Task, store: Store, metric: Method) -> Iterator[tuple[Reading, Status]]:
    assert task.outcome
    if task.outcome.status is Status.OK:
        for reading in store[task.key]:
            status = Status.NOT_APPLICABLE if reading.value is None else Status.OK
            yield reading._replace(metric=metric.labelled(reading.metric)), status
    else:
        for name in metric.measures:
            yield Reading(name, {}, None, None, task.outcome.reason, None), task.outcome.status
