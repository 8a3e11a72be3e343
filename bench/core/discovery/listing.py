"""A description of every installed plugin, without importing any."""

import contextlib
import json
import tomllib
import zlib
from functools import cache
from typing import Any, TypedDict

from bench.core.discovery.extras import are_installed
from bench.core.discovery.registry import KINDS, Plugin, Registry
from bench.core.discovery.source import Sources
from bench.core.errors import UsageError, unknown
from bench.core.store import cache_folder, write_atomically


class Entry(TypedDict):
    domain: str
    kind: str
    name: str
    summary: str
    package: str
    available: bool


def list_plugins(kind: str | None = None) -> list[Entry]:
    """Installed plugins. `available` says that a plugin's extras, and what its module imports, are there."""
    if kind is not None and kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    plugins = [plugin for plugin in Registry().plugins if kind in (None, plugin.kind)]
    reader = _Reader()
    entries = [reader.entry(plugin) for plugin in plugins]
    reader.save()
    return entries


class _Reader:
    """Parsing is most of the time that a listing takes, so its findings are kept where the cache can be written."""

    def __init__(self) -> None:
        self._sources = Sources()
        self._has_extras = cache(are_installed)
        self._path = cache_folder() / "listing.json"
        self._kept: dict[str, Any] = {}
        self._new: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError):
            self._kept = json.loads(self._path.read_bytes())

    def entry(self, plugin: Plugin) -> Entry:
        summary, available = _suite(plugin) if plugin.kind == "suite" else self._function(plugin.target)
        return Entry(
            domain=plugin.domain,
            kind=plugin.kind,
            name=plugin.name,
            summary=summary,
            package=plugin.package,
            available=available and self._has_extras(plugin.package, plugin.extras),
        )

    def save(self) -> None:
        if self._new:
            with contextlib.suppress(OSError):
                write_atomically(self._path, json.dumps(self._kept | self._new).encode())

    def _function(self, target: str) -> tuple[str, bool]:
        module, _, name = target.partition(":")
        text = self._sources.text(module)
        checksum, summary, needs = self._kept.get(target, (None, "", None))
        if checksum != zlib.crc32(text):
            summary, needs = self._sources.summary(module, name), self._sources.requirements(module)
            # The summary of an imported function depends on another file.
            if f"def {name}(".encode() in text:
                self._new[target] = zlib.crc32(text), summary, needs
        return summary, needs is not None and all(map(self._sources.spec, needs))


def _suite(plugin: Plugin) -> tuple[str, bool]:
    try:
        return str(tomllib.loads(plugin.suite_file().read_text("utf-8-sig")).get("summary", "")), True
    except (OSError, ValueError, UsageError):
        return "", False
