"""Hands the values of `--set` and of a suite's `[set]` to the domain and to plugins."""

from collections.abc import Mapping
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

    Imports take seconds, so names are checked first, and then only the plugins that are named get described.
    """
    settings = {name: setting.default for name, setting in domain.settings.items()}
    parameters = []
    for key, value in values.items():
        owner, _, name = key.rpartition(".")
        if owner:
            parameters += [(*found, name, value) for found in _owners(owner, key, plugins)]
        elif name in settings:
            settings[name] = coerce(name, value, domain.settings[name])
        else:
            sources = Sources()
            known = {f"{p.name}.{k}" for p in plugins.values() for k in sources.keywords(*p.target.partition(":")[::2])}
            raise unknown("setting", name, [*settings, *known])
    for axis, method, name, value in parameters:
        catalog.method(axis, method).override(name, value)
    return settings


def _owners(owner: str, key: str, plugins: Plugins) -> list[tuple[Axis, str]]:
    found = {
        value: plugin for value, plugin in plugins.items() if owner in (plugin.name, f"{plugin.kind}.{plugin.name}")
    }
    if not found:
        raise UsageError(f"{key}: {unknown('plugin', owner, {plugin.name for plugin in plugins.values()})}")
    if len(kinds := sorted({plugin.kind for plugin in found.values()})) > 1:
        raise UsageError(f"{key} is ambiguous; write {' or '.join(f'{kind}.{key}' for kind in kinds)}")
    return list(found)
