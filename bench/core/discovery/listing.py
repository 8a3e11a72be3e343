"""A description of every installed plugin, without importing any."""

import tomllib
from typing import TypedDict

from bench.core.discovery.registry import KINDS, Plugin, Registry
from bench.core.discovery.source import Sources
from bench.core.errors import UsageError, unknown


class Entry(TypedDict):
    domain: str
    kind: str
    name: str
    summary: str
    package: str
    available: bool


def list_plugins(kind: str | None = None) -> list[Entry]:
    """Installed plugins. `available` says that the libraries which a plugin's module imports are there."""
    if kind is not None and kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    sources = Sources()
    return [_entry(plugin, sources) for plugin in Registry().plugins if kind in (None, plugin.kind)]


def _entry(plugin: Plugin, sources: Sources) -> Entry:
    if plugin.kind == "suite":
        try:
            summary, available = tomllib.loads(plugin.suite_file().read_text("utf-8-sig")).get("summary", ""), True
        except (OSError, ValueError, UsageError):
            summary, available = "", False
    else:
        module, _, name = plugin.target.partition(":")
        summary, available = sources.summary(module, name), sources.importable(module)
    return Entry(
        domain=plugin.domain,
        kind=plugin.kind,
        name=plugin.name,
        summary=str(summary),
        package=plugin.package,
        available=available,
    )
