"""Holds plugins against their contracts, by running them in their domain's suite of tiny cells.

The stages enforce shapes, ranges and budgets as they do in any run. `watch` adds what a run cannot afford to check.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import resources
from itertools import chain
from typing import Any

from bench.core.authoring.scaffold import contract_of
from bench.core.discovery.registry import Plugin, Registry
from bench.core.domain import Domain
from bench.core.errors import UsageError
from bench.core.execution.execute import outstanding
from bench.core.planning.prepare import Plan, prepare
from bench.core.planning.request import Request
from bench.core.planning.shards import lineage
from bench.core.planning.suite import Slice, Suite, load_suite, sizes_of
from bench.core.store import digest
from bench.core.task import DONE, Outcome, Status, Task

_WATCH = "bench.core.authoring.watch:watch"
_SHOWN = 3


@dataclass(frozen=True)
class Finding:
    """`unavailable` and `not-applicable` mean that the plugin could not be checked. `text` says what was seen."""

    plugin: Plugin
    status: Status
    text: str

    def __str__(self) -> str:
        verdict = {Status.OK: "ok", Status.FAILED: "FAILED"}.get(self.status, "NOT CHECKED")
        return f"{verdict}: {self.plugin.domain} {self.plugin.kind} {self.plugin.name}: {self.text}"


def check_plugins(
    plugins: Iterable[Plugin], registry: Registry, parameters: Mapping[str, Any], timeout: float | None = None
) -> Iterator[Finding]:
    """Plugins that can share a plan share its worker, so that libraries are imported once."""
    groups: dict[str, dict[Plugin, Suite]] = {}
    for plugin in plugins:
        if plugin.kind == "suite":
            yield _check_suite(plugin, registry)
        else:
            suite = _suite_for(plugin, registry, parameters)
            settings = sorted((key, value) for key, value in suite.set.items() if "." not in key)
            groups.setdefault(digest(suite.domain, settings), {})[plugin] = suite
    for suites in groups.values():
        first = next(iter(suites.values()))
        slices = [product for suite in suites.values() for product in suite.slices]
        values = {key: value for suite in suites.values() for key, value in suite.set.items()}
        request = Request(first.name, jobs=1, timeout=timeout)
        with prepare(request, registry, written=replace(first, slices=slices, set=values)) as plan:
            for plugin, suite in suites.items():
                yield _check(plugin, suite.slices, plan, registry)


def _suite_for(plugin: Plugin, registry: Registry, parameters: Mapping[str, Any]) -> Suite:
    """The size of `checks.toml` that is named `<kind>.<name>` or else `<kind>`, with the plugin on its axis.

    The file may set parameters of plugins that take no part, and its paths are relative to its folder.
    """
    domain = registry.domain(plugin.domain)
    if not domain.checks:
        raise UsageError(f"the domain {plugin.domain!r} brings no checks")
    folder = resources.files(domain.checks)
    path, own = str(folder / "checks.toml"), f"{plugin.kind}.{plugin.name}"
    suite = load_suite(path, own if own in sizes_of(path) else plugin.kind, registry)
    slices = [{**product, plugin.kind: [plugin.name]} for product in suite.slices]
    used = {"", *(axis.default for axis in domain.axes), *(name for one in slices for name in chain(*one.values()))}
    values = {key: value for key, value in suite.set.items() if key.rpartition(".")[0] in used}
    samples = {key: str(folder / name) for key, name in values.items() if key.endswith(".path")}
    given = {f"{own}.{name}": value for name, value in parameters.items()}
    return replace(suite, slices=slices, set=values | samples | given)


def _check(plugin: Plugin, slices: list[Slice], plan: Plan, registry: Registry) -> Finding:
    method = next((method for method in plan.methods if method.plugin == plugin), None)
    goals = [goal for goal in plan.goals if any(_lies_in(goal, product, plan.domain) for product in slices)]
    tasks = list({task: None for goal in goals if goal.outcome in (None, DONE) for task in lineage(goal)[::-1]})
    # The tiny data is made up, so errors may quote it. A data set's own rows may be real.
    executor = plan.executor.confidential(plan.domain.confidential and plugin.kind == "dataset")
    try:
        executor.run(outstanding(tasks, plan.store), plan.suite.timeout)
        outcomes = [method.broken if method else None, *(task.outcome for task in (*tasks, *goals))]
        if problems := _among(outcomes, Status.FAILED, Status.TIMEOUT):
            return _failure(plugin, problems, contract_of(registry, plugin.domain, plugin.kind))
        watches = [
            _watch(task, plugin, plan, executor.order(task))
            for task in tasks
            if task.outcome and task.outcome.status is Status.OK and task.values.get(plugin.kind) == plugin.name
        ]
        executor.run(watches, plan.suite.timeout)
    except UsageError as error:
        return Finding(plugin, Status.FAILED, str(error))
    if problems := _among((task.outcome for task in watches), Status.FAILED, Status.TIMEOUT):
        return _failure(plugin, [problem._replace(traceback="") for problem in problems[:1]], "")
    if not (passed := sum(goal.outcome is not None and goal.outcome.status is Status.OK for goal in goals)):
        obstacles = _among(outcomes, Status.UNAVAILABLE) or _among(outcomes, Status.NOT_APPLICABLE)
        reasons = "; ".join(obstacle.reason for obstacle in obstacles[:_SHOWN])
        return Finding(plugin, obstacles[0].status, f"none of the tiny cells could run: {reasons}")
    text = f"it kept its contract, left its inputs alone and repeated its results in {passed} cell{'s' * (passed > 1)}"
    if method and not method.description.summary:
        text += ". Give it a docstring: the first line is its summary on the boards"
    return Finding(plugin, Status.OK, text)


def _lies_in(goal: Task, product: Slice, domain: Domain) -> bool:
    """Other plugins' slices are in the plan too, and installed outside plugins have joined them."""
    axes = {axis.name: [axis.default] for axis in domain.axes if axis.name not in domain.settings} | {**product}
    return all(goal.values[axis] in listed for axis, listed in axes.items() if axis in goal.values)


def _watch(task: Task, plugin: Plugin, plan: Plan, order: object) -> Task:
    values = {"order": order, "axis": plugin.kind, "threads": plan.capacity.threads}
    # Under other names, so that the worker imports the plugins first but does not take this for their task.
    calls = {f"for {axis}": call for axis, call in task.calls.items()}
    return Task(digest(_WATCH), _WATCH, f"{plugin.kind} {plugin.name!r}", values, calls)


def _among(outcomes: Iterable[Outcome | None], *statuses: Status) -> list[Outcome]:
    """The first for each reason, which is the one that has the traceback."""
    found: dict[str, Outcome] = {}
    for outcome in outcomes:
        if outcome and outcome.status in statuses:
            found.setdefault(outcome.reason, outcome)
    return list(found.values())


def _failure(plugin: Plugin, problems: list[Outcome], contract: str) -> Finding:
    parts = ["\n".join(problem.reason for problem in problems[:_SHOWN]), problems[0].traceback.rstrip()]
    if any(problem.status is Status.TIMEOUT for problem in problems):
        parts.append("If it is slow by design, make it quicker with --set, or allow more time with --timeout.")
    return Finding(plugin, Status.FAILED, "\n\n".join(filter(None, [*parts, contract])))


def _check_suite(plugin: Plugin, registry: Registry) -> Finding:
    """Only the smallest size is planned, since planning fetches the data."""
    try:
        sizes = sizes_of(str(plugin.suite_file()))
        for size in sizes:
            load_suite(plugin.name, size, registry)
        size = "smoke" if "smoke" in sizes else "default"
        with prepare(Request(plugin.name, size, jobs=1), registry, run_trials=None) as plan:
            blocked = [goal.outcome for goal in plan.goals if goal.outcome]
    except UsageError as error:
        return Finding(plugin, Status.FAILED, str(error))
    useless = [outcome.reason for outcome in blocked if outcome.status is Status.NOT_APPLICABLE]
    if len(useless) == len(plan.goals):
        return Finding(plugin, Status.FAILED, f"no cell is applicable ({useless[0]}); see the suite's `offers`")
    text = f"its sizes {', '.join(sizes)} are valid, and {size} has {len(plan.goals):,} cells"
    return Finding(plugin, Status.OK, text)
