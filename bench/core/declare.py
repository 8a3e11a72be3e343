"""What a plugin says about itself, so that a run can be planned before anything is called."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from bench.core.data import DataFile

Function = TypeVar("Function", bound=Callable[..., Any])
Direction = Literal["higher", "lower", "neither"]
Side = Literal["defender", "attacker"]
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Measure:
    """How to read one column of numbers.

    `better` is seen from `side`: a high attack success rate is better for the attacker, so a table
    of defenses ranks it the other way. `neither` describes and is never ranked.
    """

    better: Direction
    range: tuple[float, float] = UNBOUNDED
    side: Side = "defender"
    summary: str = ""

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower", "neither"):
            raise ValueError(f"better must be 'higher', 'lower' or 'neither', not {self.better!r}")
        if self.side not in ("defender", "attacker"):
            raise ValueError(f"side must be 'defender' or 'attacker', not {self.side!r}")

    def sign(self, kind: str) -> int:
        """+1 if a higher value is better for plugins of that kind, −1 if a lower one is, else 0."""
        side = "attacker" if kind == "attack" else "defender"
        return {"higher": 1, "lower": -1, "neither": 0}[self.better] * (1 if side == self.side else -1)


@dataclass(frozen=True)
class Score:
    """One value of a metric, over `n` units (nodes, images, columns).

    `metric` names one of the plugin's further measures, `at` places a point of a curve on an extra
    axis, and `detail` is small JSON data for the run's artifacts.
    """

    value: float | None
    n: int
    metric: str = ""
    at: Mapping[str, int | float | str] = field(default_factory=dict)
    detail: Any = None
    reason: str = ""

    @classmethod
    def undefined(cls, reason: str, metric: str = "") -> "Score":
        """A metric that has no value on this input; its cell is `not-applicable`."""
        return cls(None, 0, metric, reason=reason)


@dataclass(frozen=True)
class Declaration:
    """See `declare` and `metric`."""

    needs: frozenset[str] = frozenset()
    gives: frozenset[str] = frozenset()
    files: tuple[DataFile | Path, ...] = ()
    threat: str = ""
    control: str = ""
    on: str = ""
    measure: Measure | None = None
    also: Mapping[str, Measure] = field(default_factory=dict)


def declare(
    *,
    needs: Iterable[str] = (),
    gives: Iterable[str] = (),
    files: Iterable[DataFile | Path] = (),
    threat: str = "",
    control: str = "",
) -> Callable[[Function], Function]:
    """Mark a plugin function. A plugin with nothing to declare needs no mark.

    Args:
        needs: What the suite or the cell's other plugins must give; else it is `not-applicable`.
        gives: What it offers to the other plugins of a cell.
        files: Data, weights, settings or programs that its results depend on.
        threat: Its threat model. Boards rank only within one.
        control: The plugin that boards compare it with, in place of the axis's baseline.
    """
    return _mark(Declaration(_names(needs), _names(gives), tuple(files), threat, control))


def metric(
    *,
    on: str,
    better: Direction,
    range: tuple[float, float] = UNBOUNDED,
    side: Side = "defender",
    also: Mapping[str, Measure] | None = None,
    needs: Iterable[str] = (),
    files: Iterable[DataFile | Path] = (),
) -> Callable[[Function], Function]:
    """Mark a metric: a function of the subject that `on` names, returning one `Score` or several.

    `also` declares further measures that come from the same computation.
    """
    measure = Measure(better, range, side)
    return _mark(Declaration(_names(needs), files=tuple(files), on=on, measure=measure, also=also or {}))


def named_after(plugin: Function, source: Callable[..., Any]) -> Function:
    """For a decorator that makes a plugin. `functools.wraps` would hide its parameters behind the source's."""
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(plugin, name, getattr(source, name))
    return plugin


def declaration_of(function: Callable[..., Any]) -> Declaration:
    if isinstance(function, partial) and not hasattr(function, "__bench__"):
        return declaration_of(function.func)
    return getattr(function, "__bench__", Declaration())


def _names(given: Iterable[str]) -> frozenset[str]:
    return frozenset([given] if isinstance(given, str) else given)


def _mark(declaration: Declaration) -> Callable[[Function], Function]:
    def attach(function: Function) -> Function:
        function.__bench__ = declaration  # type: ignore[attr-defined]
        return function

    return attach
