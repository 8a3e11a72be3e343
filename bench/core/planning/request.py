"""What the user asked for, and how that differs from the suite as published."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.core.discovery.registry import Registry
from bench.core.planning.points import plugin_of
from bench.core.planning.shards import Shard
from bench.core.planning.suite import Slice, Suite, is_file_name
from bench.core.values import as_typed

BOARDS = Path("leaderboards")
LOCAL_BOARDS = BOARDS / "local"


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
    device: str = "cpu"
    shard: str | None = None
    scheduler: str | None = None

    def folder(self, suite: str, standard: bool) -> Path:
        """Only a standard run may replace a published board unasked."""
        if self.shard is not None:
            part = Shard.parse(self.shard)
            return self.out or LOCAL_BOARDS / "shards" / f"{suite}-{part.number}-of-{part.total}"
        return self.out or (BOARDS if standard else LOCAL_BOARDS) / suite

    def departures(self, written: Suite, picks: Slice, registry: Registry) -> list[str]:
        found = [f"--size {self.size}"] if self.size != "default" else []
        references = {(plugin.kind, plugin.name): plugin.reference for plugin in registry.plugins if plugin.reference}

        def spelled(axis: str, value: str) -> str:
            name = plugin_of(value)
            return references.get((axis, name), name) + value.removeprefix(name)

        found += [f"--only {axis}={','.join(spelled(axis, value) for value in picks[axis])}" for axis in picks]
        found += [f"--set {key}={as_typed(value)}" for key, value in self.set.items()]
        if self.seeds not in (None, written.seeds):
            found.append(f"--seeds {self.seeds}")
        if self.device != "cpu":
            found.append(f"--device {self.device}")
        if is_file_name(self.suite) and any(plugin.name == written.name for plugin in registry.of_kind("suite")):
            found.append("a suite file in place of the installed suite of that name")
        return found
