"""From a suite to tasks. Cells that need the same work share one task."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

from bench.core.declare import Declaration
from bench.core.discovery.fingerprint import Fingerprints
from bench.core.domain import Domain
from bench.core.errors import UsageError, unknown
from bench.core.execution.execute import first_problem
from bench.core.planning.catalog import Catalog, Method
from bench.core.planning.suite import Suite
from bench.core.store import digest
from bench.core.task import Call, Outcome, Status, Task

MAX_TASKS = 1_000_000


class Step(NamedTuple):
    """A planned task, with the axes that were set by `Cell.at` on the way to it."""

    task: Task
    moved: frozenset[tuple[str, str]]


class Cell:
    """One point of a product. It gains an axis by reading it, so it varies only over what it reads."""

    def __init__(
        self, planner: "Planner", product: Mapping[str, Sequence[Any]], chosen: dict[str, int], moved: Mapping[str, str]
    ) -> None:
        self._planner = planner
        self._product = product
        self._chosen = chosen
        self._moved = moved
        self._moves = frozenset(moved.items())

    def __getitem__(self, name: str) -> Any:
        """The value of an axis or a setting, or of `seed`."""
        if name in self._moved:
            return self._moved[name]
        if name in self._product:
            return self._product[name][self._chosen.setdefault(name, 0)]
        return self._planner.constant(name)

    def values(self, axis: str) -> Sequence[str]:
        """Every value of an axis in this slice, for a stage that gathers over it."""
        self._planner.gathered.add(axis)
        return self._product[axis] if axis in self._product else [self[axis]]

    def declared(self, axis: str) -> Declaration:
        """What the plugin on that axis declares."""
        method = self._planner.method(axis, self[axis])
        return method.description.declaration if method else Declaration()

    def at(self, **axes: str) -> "Cell":
        """The same cell with other values on some axes, such as the source model of a transfer."""
        return Cell(self._planner, self._product, self._chosen, {**self._moved, **axes})

    @overload
    def task(self, run: str, *uses: str, **inputs: Step | list[Step]) -> Step: ...
    @overload
    def task(self, run: str, *uses: str, inapplicable: str, **inputs: Step | list[Step]) -> Step: ...
    def task(self, run: str, *uses: str, inapplicable: Any = "", **inputs: Step | list[Step]) -> Step:
        """Plan `run(job, **inputs)`, given as `module:function`.

        Args:
            uses: The axes and settings that it reads, and `seed` if it is random. It also inherits
                those of its inputs, except the axes that were moved with `at`.
            inapplicable: Why this combination cannot work, where `needs` and `gives` do not say so.
        """
        own = tuple([self[name] for name in uses])
        wiring = [tuple(given) if isinstance(given, list) else given for given in inputs.values()]
        identity = (run, uses, own, inapplicable, self._moves, *inputs, *wiring)
        if (step := self._planner.planned.get(identity)) is None:
            values = {
                name: value
                for given in inputs.values()
                for source in (given if isinstance(given, list) else [given])
                for name, value in source.task.values.items()
                if (name, value) not in source.moved or (name, value) in self._moves
            }
            sources = {
                name: [source.task for source in given] if isinstance(given, list) else given.task
                for name, given in inputs.items()
            }
            task = self._planner.create(run, uses, values | dict(zip(uses, own, strict=True)), sources, inapplicable)
            step = self._planner.planned[identity] = Step(task, self._moves)
        return step


class Planner:
    def __init__(
        self,
        suite: Suite,
        domain: Domain,
        catalog: Catalog,
        settings: Mapping[str, Any],
        fingerprints: Fingerprints,
        computes_on: tuple[object, ...],
    ) -> None:
        self.planned: dict[tuple[object, ...], Step] = {}
        self.tasks: dict[str, Task] = {}
        self.used: dict[Method, None] = {}
        self.gathered: set[str] = set()
        self._suite = suite
        self._domain = domain
        self._catalog = catalog
        self._constants = {axis.name: axis.default for axis in domain.axes if axis.default is not None} | {**settings}
        self._fingerprints = fingerprints
        self._axes = {axis.name: axis for axis in (*domain.axes, domain.axis("metric")) if axis.kind}
        self._harness = digest(fingerprints.of("bench.core.execution.worker"), computes_on)

    def goals(self) -> list[Task]:
        """The task of every metric in every cell."""
        found: dict[Task, None] = {}
        for axes in self._suite.slices:
            for cell in self._cells({**axes, "seed": range(self._suite.seeds)}):
                found[self._goal(cell).task] = None
                if len(self.tasks) > MAX_TASKS:
                    raise UsageError(f"the run has over {MAX_TASKS:,} tasks; narrow it with --only or --seeds")
        return list(found)

    def constant(self, name: str) -> Any:
        if name not in self._constants:
            axis = self._domain.axis(name)
            raise UsageError(
                f"suite {self._suite.name}: its metrics need the axis {axis.name!r}, but it lists no values"
            )
        return self._constants[name]

    def method(self, axis: str, value: Any) -> Method | None:
        return self._catalog.method(self._axes[axis], value) if value and axis in self._axes else None

    def create(
        self, run: str, uses: Sequence[str], values: dict[str, Any], inputs: dict[str, Any], inapplicable: str
    ) -> Task:
        methods = {axis: method for axis, value in values.items() if (method := self.method(axis, value))}
        own = [methods[axis] for axis in uses if axis in methods]
        self.used.update(dict.fromkeys(own))
        calls = {axis: Call(method.plugin.target, method.params) for axis, method in methods.items()}
        label = ", ".join(f"{method.plugin.kind} {method.name!r}" for method in own) or run.rpartition(":")[2]
        task = Task("", run, label, values, calls, inputs, values.get("seed"))
        sources = task.sources()
        task.key = digest(
            self._harness,
            run,
            self._fingerprints.of(run),
            sorted(values.items()),
            [method.key for method in own],
            sorted(task.input_keys().items()),
            inapplicable,
        )
        if reason := inapplicable or self._unmet(own, methods):
            task.outcome = Outcome(Status.NOT_APPLICABLE, reason)
        else:
            task.outcome = next((method.problem for method in own if method.problem), None) or first_problem(sources)
        return self.tasks.setdefault(task.key, task)

    def _unmet(self, own: list[Method], methods: dict[str, Method]) -> str:
        for method in own:
            if needs := method.description.declaration.needs:
                gives = (other.description.declaration.gives for other in methods.values())
                missing = needs.difference(self._suite.offers, *gives)
                if missing and not any(other.broken for other in methods.values()):
                    return f"{method.plugin.kind} {method.name!r} needs {', '.join(sorted(missing))}"
        return ""

    def _goal(self, cell: Cell) -> Step:
        method = self._catalog.methods["metric", cell["metric"]]
        subject = method.description.declaration.on
        if not method.broken and subject not in self._domain.subjects:
            reason = f"{method.plugin}: {unknown('subject', subject, self._domain.subjects)}"
            method.broken = Outcome(Status.FAILED, reason)
        # Without a subject its axes are unknown, so one row stands for all its cells.
        return cell.task(method.plugin.target, "metric") if method.broken else self._domain.subjects[subject](cell)

    def _cells(self, product: Mapping[str, Sequence[Any]]) -> Iterator[Cell]:
        """An odometer whose wheels are the axes that the last cell read, in the order it read them."""
        chosen: dict[str, int] = {}
        while True:
            yield Cell(self, product, chosen, {})
            while chosen:
                axis, position = chosen.popitem()
                if position + 1 < len(product[axis]):
                    chosen[axis] = position + 1
                    break
            else:
                return
