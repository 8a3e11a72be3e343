"""A suite's grids of parameters, and the labelled rows that they give on the axes that are not tuned."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bench.core.discovery.registry import Plugin, Registry
from bench.core.domain import Axis, Domain
from bench.core.errors import UsageError
from bench.core.planning import points
from bench.core.planning.assignments import owner_of
from bench.core.planning.catalog import Catalog
from bench.core.planning.suite import Slice, Suite

MAX_ROWS = 1_000
MAX_POINTS = 1_000_000


@dataclass(frozen=True)
class Grid:
    """Every combination of these parameters' values; the last parameter varies fastest."""

    values: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    def labels(self, name: str, positions: Iterable[int]) -> list[str]:
        return [points.label(name, self._point(position)) for position in positions]

    def _point(self, position: int) -> dict[str, Any]:
        point = {}
        for parameter, values in reversed(self.values.items()):
            position, index = divmod(position, len(values))
            point[parameter] = values[index]
        return point


class Grids:
    """`pinned` are the keys of `--set`, each of which takes its parameter out of the grid."""

    def __init__(self, suite: Suite, picks: Slice, domain: Domain, registry: Registry, pinned: Iterable[str]) -> None:
        self.of_plugin: dict[Plugin, Grid] = {}
        self._suite = suite
        self._domain = domain
        self._registry = registry
        self._plugins: dict[tuple[str, str], Plugin] = {}
        self._tuned_kinds = {domain.axis(name).kind for name in suite.tune}
        listed = [self._plugin(axis, value) for axis, value in named([*suite.slices, picks], domain) if suite.grids]
        plugins = {*listed, *(plugin for plugin in registry.plugins if plugin.domain == suite.domain)}
        for key, values in suite.grids.items():
            plugin, parameter = owner_of(key, plugins), key.rpartition(".")[2]
            if {f"{plugin.name}.{parameter}", f"{plugin.kind}.{plugin.name}.{parameter}"}.isdisjoint(pinned):
                self.of_plugin.setdefault(plugin, Grid()).values[parameter] = values
        for plugin, grid in self.of_plugin.items():
            limit, use = (MAX_POINTS, "tuned") if plugin.kind in self._tuned_kinds else (MAX_ROWS, "shown as rows")
            if grid.size > limit:
                raise UsageError(f"the grid of {plugin.name} has {grid.size:,} points; at most {limit:,} can be {use}")

    def of(self, axis: Axis, value: str) -> Grid | None:
        """A value that is a point already has no grid."""
        if not (self.of_plugin and axis.kind and value) or points.plugin_of(value) != value:
            return None
        return self.of_plugin.get(self._plugin(axis, value))

    def rows(self, product: Slice) -> Slice:
        """Each plugin that has a grid gives way to its points. A baseline stays, to be compared with."""
        return {name: self._rows(self._domain.axis(name), values) for name, values in product.items()}

    def expand(self, suite: Suite) -> Suite:
        defaults = {axis.name: [axis.default] for axis in self._domain.axes if axis.default}
        implied = {name: values for name, values in self.rows(defaults).items() if values != defaults[name]}
        return replace(suite, slices=[implied | self.rows(product) for product in suite.slices])

    def check(self, suite: Suite, catalog: Catalog) -> None:
        """Hold every value against its parameter, also those that no seed's sample would draw."""
        for axis, value in named(suite.slices, self._domain):
            catalog.method(axis, value)
            name = points.plugin_of(value)
            for parameter, values in (self.of(axis, name) or Grid()).values.items():
                for one in values:
                    catalog.method(axis, points.label(name, {parameter: one}))

    def _rows(self, axis: Axis, values: list[str]) -> list[str]:
        found: list[str] = []
        for value in values:
            grid = None if axis.kind in self._tuned_kinds else self.of(axis, value)
            found += [value] if not grid or value == axis.baseline else []
            found += grid.labels(value, range(grid.size)) if grid else []
        return list(dict.fromkeys(found))

    def _plugin(self, axis: Axis, value: str) -> Plugin:
        if (axis.name, value) not in self._plugins:
            self._plugins[axis.name, value] = self._registry.for_value(
                self._suite.domain, axis, points.plugin_of(value)
            )
        return self._plugins[axis.name, value]


def named(products: Iterable[Slice], domain: Domain) -> list[tuple[Axis, str]]:
    """The values that name plugins, with the axes' defaults and baselines."""
    listed = [(domain.axis(name), value) for product in products for name in product for value in product[name]]
    implied = [(axis, value) for axis in domain.axes for value in (axis.default, axis.baseline)]
    return [(axis, value) for axis, value in dict.fromkeys([*listed, *implied]) if axis.kind and value]


def cover_points(suite: Suite, domain: Domain, catalog: Catalog) -> Suite:
    """Wherever a board, `optional` or a control names a plugin, it means that plugin's points too."""
    shown: dict[str, dict[str, str]] = {}
    for axis, value in named(suite.slices, domain):
        method = catalog.method(axis, value)
        for name in (method.measures or [value]) if value != method.base else ():
            shown.setdefault(axis.name, {})[name] = points.plugin_of(name)

    def covered(table: Mapping[str, list[str]]) -> Slice:
        return {
            axis: list(dict.fromkeys(one for value in values for one in (value, *_points(shown.get(axis, {}), value))))
            for axis, values in table.items()
        }

    def with_controls(name: str, values: list[str]) -> list[str]:
        axis, plugins = domain.axis(name), set(map(points.plugin_of, values))
        controls = [catalog.method(axis, v).description.declaration.control for v in values if axis.kind and v]
        return list(dict.fromkeys([*values, *(control for control in controls if control and control in plugins)]))

    boards = [
        replace(board, where=covered(board.where), metrics=covered({"metric": board.metrics})["metric"])
        for board in suite.boards
    ]
    slices = [{name: with_controls(name, values) for name, values in product.items()} for product in suite.slices]
    return replace(suite, boards=boards, optional=covered(suite.optional), slices=slices)


def _points(plugins: Mapping[str, str], plugin: str) -> list[str]:
    return [value for value in plugins if plugins[value] == plugin]
