"""What can be refused only once plugins are described or tasks are planned."""

from collections.abc import Iterable

from bench.core.discovery.registry import Registry
from bench.core.domain import Domain
from bench.core.errors import UsageError, unknown
from bench.core.planning import points
from bench.core.planning.catalog import Catalog, Method
from bench.core.planning.suite import Slice, Suite
from bench.core.task import Task


def check_boards(suite: Suite, domain: Domain, registry: Registry, catalog: Catalog) -> None:
    """A board may name any installed measure, since another size may compute it."""
    installed = {plugin.name for plugin in registry.of_kind("metric", suite.domain)}

    def known() -> set[str]:
        return installed.union(*(method.description.declaration.also for method in catalog.methods.values()))

    for board in suite.boards:
        for name in map(points.plugin_of, board.metrics):
            if name not in known():
                catalog.add((domain.axis("metric"), other) for other in sorted(installed))
                if name not in known() and not _has_broken_metric(catalog.methods.values()):
                    raise UsageError(f"suite {suite.name}, board {board.title!r}: {unknown('metric', name, known())}")


def check_picks(picks: Slice, goals: list[Task], suite: Suite, methods: list[Method]) -> None:
    for axis in picks:
        if not any(axis in task.values for task in goals) and not _has_broken_metric(methods):
            raise UsageError(f"no cell of this run of {suite.name} depends on {axis!r}, so it cannot be picked")


def check_rows(goals: list[Task], domain: Domain, methods: list[Method]) -> None:
    """Two values in one row of results.csv would be averaged as if they were seeds."""
    owners: dict[str, Method] = {}
    for method in methods:
        for name in method.measures:
            if (other := owners.setdefault(name, method)) is not method:
                raise UsageError(f"{other.plugin} and {method.plugin} both give {name!r}; rename it in one of them")
    columns = ["metric", *(axis.name for axis in domain.axes), "seed"]
    rows: set[tuple[object, ...]] = set()
    for values in (row for task in goals for row in task.rows):
        if (row := tuple([values.get(name, "") for name in columns])) in rows:
            place = ", ".join(f"{name} {value}" for name, value in zip(columns, row, strict=True) if value != "")
            raise UsageError(
                f"two different tasks give the row with {place}: a stage reads an axis that it does not list "
                "among those it uses, or gathers over an axis whose values differ between slices"
            )
        rows.add(row)


def _has_broken_metric(methods: Iterable[Method]) -> bool:
    """What such a metric measures, and along which axes, is unknown."""
    return any(method.broken for method in methods if method.plugin.kind == "metric")
