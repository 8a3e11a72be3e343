"""What a domain plans with: a cell reads axes and names the tasks that it needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, overload

from bench.core.declare import Declaration
from bench.core.task import Task

Moves = frozenset[tuple[str, str]]


@dataclass(eq=False, slots=True)
class Step:
    """A planned task, with the axes that were set by `Cell.at` on the way to it.

    `row` has the task's values as results show them, and `chosen` the point that stands for each
    tuned method. While a choice is open the step is not `settled`, and its task is a placeholder.
    """

    task: Task
    moved: Moves
    row: dict[str, Any]
    chosen: dict[str, str]
    settled: bool


class Wish(NamedTuple):
    """A call of `Cell.task`, with the values of what it uses."""

    run: str
    uses: dict[str, Any]
    inputs: Mapping[str, Step | list[Step]]
    inapplicable: str
    moved: Moves


class Planning(Protocol):
    """What a cell asks of the planner."""

    gathered: set[str]
    planned: dict[tuple[object, ...], Step]

    def constant(self, name: str, trial: bool) -> Any: ...
    def declared(self, axis: str, value: Any) -> Declaration: ...
    def is_tuned(self, axis: str, value: Any) -> bool: ...
    def create(self, wish: Wish, trial: bool) -> Step: ...


@dataclass(slots=True)
class Point:
    """What a cell shares with those that `at` makes of it.

    `positions` gains each axis of the product when it is first read. `scoring` holds the tasks that use the
    metric, and `asked` the names that the domain itself looked at. `tuning` is set where a method may need a choice.
    """

    product: Mapping[str, Sequence[Any]]
    positions: dict[str, int]
    trial: bool = False
    tuning: bool = False
    scoring: dict[Step, Wish] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)


class Cell:
    """One point of a product. It gains an axis by reading it, so it varies only over what it reads."""

    def __init__(self, planner: Planning, point: Point, moved: Mapping[str, str] = {}) -> None:
        self._planner = planner
        self._point = point
        self._moved = moved
        self._moves = frozenset(moved.items())

    @property
    def validating(self) -> bool:
        """Whether this is a trial of tuning, which must be scored on validation data and see no test data."""
        self._point.asked.add("validating")
        return self._point.trial

    def __getitem__(self, name: str) -> Any:
        """The value of an axis or a setting, or of `seed`."""
        self._point.asked.add(name)
        return self._read(name)

    def values(self, axis: str) -> Sequence[str]:
        """Every value of an axis in this slice, for a stage that gathers over it."""
        self._planner.gathered.add(axis)
        return self._point.product[axis] if axis in self._point.product else [self[axis]]

    def declared(self, axis: str) -> Declaration:
        """What the plugin on that axis declares."""
        return self._planner.declared(axis, self[axis])

    def at(self, **axes: str) -> "Cell":
        """The same cell with other values on some axes, such as the source model of a transfer."""
        return Cell(self._planner, self._point, {**self._moved, **axes})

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
        planner, point = self._planner, self._point
        own = tuple(map(self._read, uses))
        if point.tuning and any(map(planner.is_tuned, uses, own)):
            # Another seed's validation data may be this one's test data, so each seed makes its own choice.
            uses, own = (*uses, "seed"), (*own, self._read("seed"))
        wiring: Iterable[object] = inputs.values()
        if list in map(type, wiring):
            wiring = [tuple(given) if isinstance(given, list) else given for given in wiring]
        identity = (run, uses, own, inapplicable, self._moves, point.trial, *inputs, *wiring)
        step = planner.planned.get(identity)
        if step is None or "metric" in uses:
            wish = Wish(run, dict(zip(uses, own, strict=True)), inputs, inapplicable, self._moves)
            step = planner.planned[identity] = step or planner.create(wish, point.trial)
            if "metric" in uses:
                point.scoring[step] = wish
        return step

    def _read(self, name: str) -> Any:
        if name in self._moved:
            return self._moved[name]
        point = self._point
        if name in point.product:
            return point.product[name][point.positions.setdefault(name, 0)]
        return self._planner.constant(name, point.trial)
