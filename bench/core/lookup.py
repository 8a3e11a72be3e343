"""A plugin for a call in this process, as the domains' Python functions and commands make."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from bench.core.declare import Declaration, declaration_of
from bench.core.discovery.describe import checked_options
from bench.core.discovery.registry import Plugin, Registry
from bench.core.errors import UsageError
from bench.core.planning import points
from bench.core.planning.suite import axis_values


class Loaded(NamedTuple):
    """`plugin` is None for a function that was handed over, and `path` is the file that a reader stands for.

    `fixed` holds the parameters of a label such as `jaccard(threshold=0.05)`.
    """

    function: Callable[..., Any]
    plugin: Plugin | None = None
    path: str = ""
    fixed: Mapping[str, Any] = {}

    @property
    def declared(self) -> Declaration:
        return declaration_of(self.function)

    def bound(self, options: Mapping[str, Any] | None = None) -> Callable[..., Any]:
        """The function with its parameters checked and filled in."""
        given = {"path": self.path} if self.path else {}
        return partial(self.function, **given | checked_options(self.function, {**self.fixed, **(options or {})}))


def load_plugin(domain_name: str, axis: str, value: object) -> Loaded:
    """What a value of that axis stands for: a plugin's name, a path for the axis's reader, or a function."""
    if callable(value):
        return Loaded(value)
    registry = Registry()
    domain = registry.domain(domain_name)
    (label,) = axis_values(domain, axis, value, registry, domain_name)
    name, fixed = points.parse(label)
    plugin = registry.for_value(domain_name, domain.axis(axis), name)
    if not callable(function := plugin.load()):
        raise UsageError(f"{plugin} is a {type(function).__name__}, which cannot be called")
    return Loaded(function, plugin, "" if plugin.name == name else name, fixed)
