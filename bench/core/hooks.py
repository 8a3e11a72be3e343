"""pluggy hooks, for what many listeners share. Name a module or object in the entry-point group `bench.hooks`."""

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import pluggy

from bench.core.discovery.registry import Registry

if TYPE_CHECKING:
    from bench.core.report.blocks import Block
    from bench.core.results import Results
    from bench.core.task import Outcome, Task

hookimpl = pluggy.HookimplMarker("bench")
_hookspec = pluggy.HookspecMarker("bench")


class Hooks:
    @_hookspec
    def bench_run_started(self, tasks: "list[Task]", jobs: int, blocked: "list[Outcome]") -> None:
        """The plan is made. `tasks` are those that the store lacks, and `blocked` says why others cannot run."""

    @_hookspec
    def bench_task_finished(self, task: "Task", ran: bool) -> None:
        """A task has its outcome. It did not run if one of its inputs had failed."""

    @_hookspec
    def bench_run_finished(self, results: "Results") -> None:
        """Every cell has its status."""

    @_hookspec
    def bench_report(self, results: "Results", page: "list[Block]") -> Mapping[str, bytes] | None:
        """Further files for the run's folder, by relative path."""


def hook_relay(registry: Registry, listeners: Iterable[object] = ()) -> pluggy.HookRelay:
    manager = pluggy.PluginManager("bench")
    manager.add_hookspecs(Hooks)
    for point in registry.group("bench.hooks"):
        try:
            manager.register(point.load(), point.value)
        except Exception as error:
            warnings.warn(f"the hooks in {point.value} are left out: {type(error).__name__}: {error}", stacklevel=1)
    for listener in listeners:
        manager.register(listener)
    return manager.hook
