"""From a suite to tasks. Cells that need the same work share one task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

from bench.core.declare import Declaration
from bench.core.discovery.fingerprint import Fingerprints
from bench.core.domain import Domain
from bench.core.errors import UsageError, unknown
from bench.core.execution.execute import first_problem
from bench.core.planning.catalog import Catalog, Method
from bench.core.planning.suite import Suite
from bench.core.planning.tuning import Tuner
from bench.core.store import digest
from bench.core.task import Call, Outcome, Status, Task

MAX_TASKS = 1_000_000


@dataclass(eq=False, slots=True)
class Step:
    """A planned task, with the axes that were set by `Cell.at` on the way to it.

    `row` has the task's values as results show them, and `chosen` the point that stands for each
    tuned method. While a choice is open the step is not `settled`, and its task is a placeholder.
    """

    task: Task
    moved: frozenset[tuple[str, str]]
    row: dict[str, Any]
    chosen: dict[str, str]
    settled: bool


@dataclass
class _Trial:
    noticed: bool = False


class Cell:
    """One point of a product. It gains an axis by reading it, so it varies only over what it reads."""

    def __init__(
        self,
        planner: "Planner",
        product: Mapping[str, Sequence[Any]],
        chosen: dict[str, int],
        moved: Mapping[str, str],
        trial: "_Trial | None" = None,
    ) -> None:
        self._planner = planner
        self._product = product
        self._chosen = chosen
        self._moved = moved
        self._moves = frozenset(moved.items())
        self._trial = trial

    @property
    def validating(self) -> bool:
        """Whether this is a trial of tuning, which must be scored on validation data and see no test data."""
        if self._trial:
            self._trial.noticed = True
        return self._trial is not None

    def __getitem__(self, name: str) -> Any:
        """The value of an axis or a setting, or of `seed`."""
        if name in self._moved:
            return self._moved[name]
        if name in self._product:
            return self._product[name][self._chosen.setdefault(name, 0)]
        return self._planner.constant(name, self._trial is not None)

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
        return Cell(self._planner, self._product, self._chosen, {**self._moved, **axes}, self._trial)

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
        planner, trial = self._planner, self._trial is not None
        own = tuple([self[name] for name in uses])
        if planner.tuner.searches and not trial and any(map(planner.tuner.tunes, uses, own)):
            # Another seed's validation data may be this one's test data, so each seed makes its own choice.
            uses, own = (*uses, "seed"), (*own, self["seed"])
        wiring = [tuple(given) if isinstance(given, list) else given for given in inputs.values()]
        identity = (run, uses, own, inapplicable, self._moves, trial, *inputs, *wiring)
        if (step := planner.planned.get(identity)) is None:
            step = planner.create(run, dict(zip(uses, own, strict=True)), inputs, inapplicable, self._moves, trial)
            planner.planned[identity] = step
        return step


class Planner:
    def __init__(
        self,
        suite: Suite,
        domain: Domain,
        catalog: Catalog,
        tuner: Tuner,
        settings: Mapping[str, Any],
        fingerprints: Fingerprints,
        computes_on: tuple[object, ...],
    ) -> None:
        self.planned: dict[tuple[object, ...], Step] = {}
        self.tasks: dict[str, Task] = {}
        self.used: dict[Method, None] = {}
        self.gathered: set[str] = set()
        self.tuner = tuner
        self._known: dict[str, Task] = {}
        self._suite = suite
        self._domain = domain
        self._catalog = catalog
        self._constants = {axis.name: axis.default for axis in domain.axes if axis.default is not None} | {**settings}
        self._fingerprints = fingerprints
        self._axes = {axis.name: axis for axis in (*domain.axes, domain.axis("metric")) if axis.kind}
        self._harness = digest(fingerprints.of("bench.core.execution.worker"), computes_on)

    def goals(self) -> list[Task]:
        """The task of every metric in every cell. While the tuner has trials waiting, run them and ask again."""
        for task in self.tasks.values():
            task.rows.clear()
        for made in (self.planned, self.tasks, self.tuner.waiting, self.tuner.later):
            made.clear()
        found: dict[Step, None] = {}
        for axes in self._suite.slices:
            for cell in self._cells({**axes, "seed": range(self._suite.seeds)}):
                found[self._goal(cell)] = None
                if len(self.tasks) > MAX_TASKS:
                    raise UsageError(f"the run has over {MAX_TASKS:,} tasks; narrow it with --only or --seeds")
        for step in found:
            if step.row not in step.task.rows:
                step.task.rows.append(step.row)
        return list(dict.fromkeys(step.task for step in found))

    def constant(self, name: str, trial: bool) -> Any:
        if name not in self._constants:
            axis = self._domain.axis(name)
            if trial:
                raise UsageError(f"its metric needs a value of {axis.name!r}; give one as at.{axis.name} = ...")
            raise UsageError(
                f"suite {self._suite.name}: its metrics need the axis {axis.name!r}, but it lists no values"
            )
        return self._constants[name]

    def method(self, axis: str, value: Any) -> Method | None:
        return self._catalog.method(self._axes[axis], value) if value and axis in self._axes else None

    def create(
        self,
        run: str,
        uses: Mapping[str, Any],
        inputs: Mapping[str, Step | list[Step]],
        inapplicable: str,
        moves: frozenset[tuple[str, str]],
        trial: bool,
    ) -> Step:
        sources = [source for given in inputs.values() for source in (given if isinstance(given, list) else [given])]
        row, chosen = _inherited(sources, uses, moves)
        settled = all(source.settled for source in sources)
        methods = self._methods(row)
        own = [methods[axis] for axis in uses if axis in methods]
        if reason := inapplicable or self._unmet(own, methods):
            problem: Outcome | None = Outcome(Status.NOT_APPLICABLE, reason)
        else:
            problem = next((method.problem for method in own if method.problem), None)
            problem = problem or first_problem(source.task for source in sources)
        undecided = False
        if not trial:
            self.used.update(dict.fromkeys(own))
            for axis in self.tuner.searches:
                if not problem and axis in uses and axis not in chosen and self.tuner.tunes(axis, row[axis]):
                    point, problem = self.tuner.choose(axis, row, chosen, settled, self._trial)
                    chosen[axis] = point or row[axis]
                    undecided |= point is None
                    settled &= point is not None
        # Without its choice, a task must not pass for the one with the default parameters.
        obstacle = (inapplicable, problem) if undecided else inapplicable
        task = self._task(run, uses, row, methods | self._methods(chosen), inputs, obstacle)
        task.outcome = task.outcome or problem
        return Step(task, moves, row, chosen, settled)

    def _methods(self, values: Mapping[str, Any]) -> dict[str, Method]:
        return {axis: method for axis, value in values.items() if (method := self.method(axis, value))}

    def _task(
        self,
        run: str,
        uses: Mapping[str, Any],
        row: Mapping[str, Any],
        methods: Mapping[str, Method],
        inputs: Mapping[str, Step | list[Step]],
        obstacle: object,
    ) -> Task:
        """Labels are not in the key, so a point shares its work with the same parameters given by `--set`."""
        values = {**row, **{axis: method.base for axis, method in methods.items()}}
        own = [methods[axis] for axis in uses if axis in methods]
        calls = {axis: Call(method.plugin.target, method.params) for axis, method in methods.items()}
        label = ", ".join(f"{method.plugin.kind} {method.name!r}" for method in own) or run.rpartition(":")[2]
        sources: dict[str, Task | list[Task]] = {
            name: [source.task for source in given] if isinstance(given, list) else given.task
            for name, given in inputs.items()
        }
        task = Task("", run, label, values, calls, sources, values.get("seed"))
        task.key = digest(
            self._harness,
            run,
            self._fingerprints.of(run),
            sorted(values.items()),
            [method.key for method in own],
            sorted(task.input_keys().items()),
            obstacle,
        )
        task = self.tasks[task.key] = self._known.setdefault(task.key, task)
        return task

    def _trial(self, values: Mapping[str, Any]) -> Step:
        """The score of one cell on validation data. Axes that `values` leaves open take their baseline or default."""
        baselines = {axis.name: axis.baseline for axis in self._domain.axes if axis.baseline}
        trial = _Trial()
        step = self._goal(Cell(self, {name: [value] for name, value in {**baselines, **values}.items()}, {}, {}, trial))
        if not (trial.noticed or step.task.outcome):
            raise UsageError(f"the domain has no validation data for {values['metric']}; name another metric")
        return step

    def _unmet(self, own: list[Method], methods: dict[str, Method]) -> str:
        for method in own:
            if needs := method.description.declaration.needs:
                gives = (other.description.declaration.gives for other in methods.values())
                missing = needs.difference(self._suite.offers, *gives)
                if missing and not any(other.broken for other in methods.values()):
                    return f"{method.plugin.kind} {method.name!r} needs {', '.join(sorted(missing))}"
        return ""

    def _goal(self, cell: Cell) -> Step:
        method = self._catalog.method(self._axes["metric"], cell["metric"])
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


def _inherited(
    sources: list[Step], uses: Mapping[str, Any], moves: frozenset[tuple[str, str]]
) -> tuple[dict[str, Any], dict[str, str]]:
    """A step's row, and the points that were chosen for its methods on the way to it."""
    row, chosen = {}, {}
    for source in sources:
        for name, value in source.row.items():
            if (name, value) not in source.moved or (name, value) in moves:
                row[name] = value
                if name in source.chosen and uses.get(name, value) == value:
                    chosen[name] = source.chosen[name]
    return {**row, **uses}, chosen
