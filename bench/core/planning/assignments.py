"""Hands the values of `--set` and of a suite's `[set]` to the domain and to plugins."""

from collections.abc import Iterable, Mapping
from typing import Any

from bench.core.discovery.registry import Plugin
from bench.core.discovery.source import Sources
from bench.core.domain import Axis, Domain
from bench.core.errors import UsageError, unknown
from bench.core.planning.catalog import Catalog
from bench.core.values import coerce

Plugins = Mapping[tuple[Axis, str], Plugin]


def assign(values: Mapping[str, Any], domain: Domain, plugins: Plugins, catalog: Catalog) -> dict[str, Any]:
    """Set each `[kind.]plugin.parameter`, and return the domain's settings.

    Imports take seconds, so names are checked first, against the source where it shows them.
    """
    sources = Sources()

    def keywords(plugin: Plugin) -> list[str] | None:
        module, _, function = plugin.target.partition(":")
        return sources.keywords(module, function)

    settings = {name: setting.default for name, setting in domain.settings.items()}
    parameters = []
    for key, value in values.items():
        owner, _, name = key.rpartition(".")
        if owner:
            found = owner_of(key, plugins.values())
            if (known := keywords(found)) is not None and name not in known:
                raise UsageError(f"{found}: {unknown('parameter', name, known)}")
            parameters += [(*place, name, value) for place, plugin in plugins.items() if plugin == found]
        elif name in settings:
            settings[name] = coerce(name, value, domain.settings[name])
        else:
            dotted = {f"{plugin.name}.{keyword}" for plugin in plugins.values() for keyword in keywords(plugin) or ()}
            raise unknown("setting", name, [*settings, *dotted])
    for axis, method, name, value in parameters:
        catalog.method(axis, method).override(name, value)
    return settings


def owner_of(key: str, plugins: Iterable[Plugin]) -> Plugin:
    """The plugin that `[kind.]plugin.parameter` belongs to."""
    owner, known = key.rpartition(".")[0], set(plugins)
    found = [plugin for plugin in known if owner in (plugin.name, f"{plugin.kind}.{plugin.name}")]
    if not found:
        raise UsageError(f"{key}: {unknown('plugin', owner, {plugin.name for plugin in known})}")
    if len(kinds := sorted({plugin.kind for plugin in found})) > 1:
        raise UsageError(f"{key} is ambiguous; write {' or '.join(f'{kind}.{key}' for kind in kinds)}")
    return found[0]
