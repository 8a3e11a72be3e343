"""One run, from end to end: suite → plan → tasks → records → boards."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.core.discovery.fingerprint import Fingerprints
from bench.core.discovery.registry import Registry
from bench.core.domain import Domain
from bench.core.errors import UsageError, unknown
from bench.core.execution.execute import Executor, outstanding
from bench.core.execution.slots import Capacity
from bench.core.hooks import hook_relay
from bench.core.planning import outside, selection
from bench.core.planning.catalog import Catalog, Method
from bench.core.planning.plan import Planner
from bench.core.planning.suite import Slice, Suite, is_file_name, load_suite
from bench.core.report import provenance
from bench.core.report.collect import collect
from bench.core.report.publish import check_destination, publish
from bench.core.results import FORMAT, Record, Results
from bench.core.store import Store, cache_folder
from bench.core.task import DONE, Status, Task

BOARDS = Path("leaderboards")


@dataclass(frozen=True)
class Request:
    """The options of `bench run`."""

    suite: str
    size: str = "default"
    only: Mapping[str, object] = field(default_factory=dict)
    set: Mapping[str, Any] = field(default_factory=dict)
    seeds: int | None = None
    jobs: int | None = None
    timeout: float | None = None
    out: Path | None = None
    strict: bool = False
    fresh: bool = False


@dataclass(frozen=True)
class Finished:
    results: Results
    folder: Path
    exit_status: int


@dataclass(frozen=True)
class _Plan:
    suite: Suite
    domain: Domain
    picks: Slice
    departures: list[str]
    settings: dict[str, Any]
    catalog: Catalog
    fingerprints: Fingerprints
    store: Store
    capacity: Capacity
    executor: Executor
    tasks: list[Task]
    goals: list[Task]
    pending: list[Task]

    @property
    def methods(self) -> list[Method]:
        axes = [self.domain.axis(name) for name in {name for task in self.tasks for name in task.calls}]
        used = {(axis.kind, task.values.get(axis.name)) for axis in axes for task in self.tasks}
        return [method for key, method in self.catalog.methods.items() if key in used]


def preview(request: Request) -> dict[str, Counter[str]]:
    """For each stage, how many tasks would be computed, are `cached`, or are blocked with a status."""
    with _planned(request, Registry()) as plan:
        pending = set(plan.pending)
        counts: dict[str, Counter[str]] = {}
        for task in plan.tasks:
            status = (task.outcome or DONE).status
            state = "to compute" if task in pending else "cached" if status is Status.OK else str(status)
            counts.setdefault(task.stage, Counter())[state] += 1
        return counts


def run_suite(request: Request, listeners: Iterable[object] = ()) -> Finished:
    started = time.perf_counter()
    registry = Registry()
    hooks = hook_relay(registry, listeners)
    with _planned(request, registry) as plan:
        hooks.bench_run_started(tasks=plan.pending, jobs=plan.capacity.jobs)
        plan.executor.run(
            plan.pending, plan.suite.timeout, lambda task, ran: hooks.bench_task_finished(task=task, ran=ran)
        )
    results = _results(plan, started)
    hooks.bench_run_finished(results=results)
    local = BOARDS / "local"
    folder = request.out or (local if results.run["departures"] else BOARDS) / plan.suite.name
    publish(results, folder, plan.domain, hooks)
    if not request.out and folder.parent == local:
        (local / ".gitignore").write_text("*\n")
    return Finished(results, folder, _exit_status(results, plan, request.strict))


@contextmanager
def _planned(request: Request, registry: Registry) -> Iterator[_Plan]:
    """Everything that can be refused is checked here, before any work."""
    written = load_suite(request.suite, request.size, registry)
    domain = registry.domain(written.domain)
    picks = selection.pick(request.only, written, domain, registry)
    suite = selection.adjust(written, domain, picks, request.set, request.seeds, request.timeout)
    capacity = Capacity.choose(request.jobs)
    for folder in [request.out] if request.out else [BOARDS / suite.name, BOARDS / "local" / suite.name]:
        check_destination(folder)
    store = Store(cache_folder())
    fingerprints = Fingerprints(store)
    catalog = Catalog(suite.domain, registry, store, fingerprints)
    joining = outside.candidates(suite, domain, registry, picks)
    # The suite's own parameters and boards may name plugins that the user's picks leave out.
    products = [*written.slices, *suite.slices]
    named = {(domain.axis(axis), value): None for axes in products for axis in axes for value in axes[axis]}
    implied = [(axis, value) for axis in domain.axes for value in (axis.default, axis.baseline) if value]
    with Executor(store, capacity, domain.confidential) as executor:
        catalog.add([*named, *implied, *joining], executor)
        suite = outside.join(suite, joining, catalog)
        settings = catalog.assign(suite.set, domain)
        _check_boards(suite, catalog)
        planner = Planner(suite, domain, catalog, settings, fingerprints, capacity.threads)
        goals = planner.goals()
        _check_picks(picks, goals, suite)
        yield _Plan(
            suite=suite,
            domain=domain,
            picks=picks,
            departures=_departures(request, written, picks, registry),
            settings=settings,
            catalog=catalog,
            fingerprints=fingerprints,
            store=store,
            capacity=capacity,
            executor=executor,
            tasks=list(planner.tasks.values()),
            goals=goals,
            pending=outstanding(goals, store, request.fresh),
        )


def _check_boards(suite: Suite, catalog: Catalog) -> None:
    metrics = [method for method in catalog.methods.values() if method.plugin.kind == "metric"]
    known = {name for method in metrics for name in (method.name, *method.description.declaration.also)}
    if suite.size == "default" and not any(method.broken for method in metrics):
        for board in suite.boards:
            for name in board.metrics:
                if name not in known:
                    raise UsageError(f"suite {suite.name}, board {board.title!r}: {unknown('metric', name, known)}")


def _check_picks(picks: Slice, goals: list[Task], suite: Suite) -> None:
    for axis in picks:
        if not any(axis in task.values for task in goals) and not any(task.outcome for task in goals):
            raise UsageError(f"no cell of this run of {suite.name} depends on {axis!r}, so it cannot be picked")


def _departures(request: Request, written: Suite, picks: Slice, registry: Registry) -> list[str]:
    """How the call differs from the suite as published."""
    found = [f"--size {request.size}"] if request.size != "default" else []
    found += [f"--only {axis}={','.join(values)}" for axis, values in picks.items()]
    found += [f"--set {key}={value}" for key, value in request.set.items()]
    if request.seeds not in (None, written.seeds):
        found.append(f"--seeds {request.seeds}")
    if is_file_name(request.suite) and any(plugin.name == written.name for plugin in registry.of_kind("suite")):
        found.append("a suite file in place of the installed suite of that name")
    return found


def _results(plan: _Plan, started: float) -> Results:
    axes, records = collect(plan.goals, plan.store, plan.catalog, plan.domain)
    lacking = Counter(record.status for record in records if _lacks(record, axes, plan.suite.optional))
    methods = plan.methods
    declared = {axis.name: axis for axis in plan.domain.axes}
    computed = set(plan.pending)
    run = {
        "format": FORMAT,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "departures": plan.departures + [f"{count} rows {status}" for status, count in sorted(lacking.items())],
        "rows": len(records),
        "cells": {
            "computed": sum(goal in computed for goal in plan.goals),
            "reused": sum(goal.outcome == DONE and goal not in computed for goal in plan.goals),
        },
        "cost": provenance.cost(plan.pending, time.perf_counter() - started),
        "hardware": provenance.hardware(plan.capacity),
        "versions": provenance.versions(plan.fingerprints.libraries),
        "axes": {
            name: {"kind": axis.kind if axis else "", "baseline": axis.baseline if axis else ""}
            for name in axes
            for axis in [declared.get(name)]
        },
        "settings": plan.settings,
        "measures": provenance.measures(methods),
        "plugins": provenance.plugins(methods),
        "suite": asdict(plan.suite),
    }
    outcomes = [task.outcome for task in plan.tasks if task.outcome and task.outcome.traceback]
    return Results(run, records, {outcome.reason: outcome.traceback for outcome in outcomes})


def _lacks(record: Record, axes: list[str], optional: Slice) -> bool:
    if record.status is Status.UNAVAILABLE:
        return not _touches(record, axes, optional)
    return record.status in (Status.FAILED, Status.TIMEOUT)


def _touches(record: Record, axes: list[str], values: Slice) -> bool:
    place = {**dict(zip(axes, record.place, strict=True)), "metric": record.metric}
    return any(place.get(axis) in values[axis] for axis in values)


def _exit_status(results: Results, plan: _Plan, strict: bool) -> int:
    statuses = {record.status for record in results.records}
    if Status.OK not in statuses or statuses & {Status.FAILED, Status.TIMEOUT}:
        return 1
    axes = results.axes
    for record in results.records:
        if record.status is Status.UNAVAILABLE and strict and _lacks(record, axes, plan.suite.optional):
            return 1
    for axis, values in plan.picks.items():
        for value in values:
            own = {record.status for record in results.records if _touches(record, axes, {axis: [value]})}
            if Status.UNAVAILABLE in own and Status.OK not in own:
                return 1
    return 0
