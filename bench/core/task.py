"""The unit of work, and how it can end."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from bench.core.data import Seal


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"
    UNAVAILABLE = "unavailable"
    NOT_APPLICABLE = "not-applicable"


class Outcome(NamedTuple):
    """The end of a task. What a successful one computed is in the store."""

    status: Status
    reason: str = ""
    traceback: str = ""
    seconds: float = 0.0
    peak_bytes: int = 0


DONE = Outcome(Status.OK)


class Call(NamedTuple):
    """A plugin, the parameters that differ from its defaults or name absolute paths, and the files that it reads."""

    target: str
    params: Mapping[str, Any]
    seals: tuple[Seal, ...] = ()


@dataclass(eq=False, slots=True)
class Task:
    """One call of the stage function `run`, given as `module:function`.

    `values` holds the axes and settings that it depends on, and `label` names the plugins that it
    adds to its inputs'. `outcome` is set once it is known, which for a blocked task is at planning.
    `rows` holds the same values for each row of results that it scores, with methods under their labels.
    """

    key: str
    run: str
    label: str
    values: dict[str, Any] = field(default_factory=dict)
    calls: dict[str, Call] = field(default_factory=dict)
    inputs: dict[str, "Task | list[Task]"] = field(default_factory=dict)
    seed: int | None = None
    outcome: Outcome | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)

    @property
    def stage(self) -> str:
        return self.run.rpartition(":")[2]

    def input_keys(self) -> dict[str, str | list[str]]:
        return {
            name: [source.key for source in given] if isinstance(given, list) else given.key
            for name, given in self.inputs.items()
        }

    def sources(self) -> list["Task"]:
        return [task for given in self.inputs.values() for task in (given if isinstance(given, list) else [given])]
