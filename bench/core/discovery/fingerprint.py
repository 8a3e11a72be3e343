"""A hash of the code that a function runs: its own modules by content, libraries by version."""

import os
import platform
import sys
from functools import cached_property
from importlib import metadata

from bench.core.data import checksum
from bench.core.discovery.source import Sources, lineage
from bench.core.store import Store, digest

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class Fingerprints:
    """Reads each file once; make a new one for every run."""

    def __init__(self, store: Store) -> None:
        self.libraries: dict[str, str] = {}
        """The version of each library met so far."""
        self.checksums: dict[str, str] = {}
        """The checksum of each module read so far."""
        self._store = store
        self._sources = Sources()
        self._imports: dict[str, set[str]] = {}
        self._known: dict[str, str] = {}

    def of(self, target: str) -> str:
        """For `module:name`: that module, and all that it imports, directly or not."""
        module = target.partition(":")[0]
        if module not in self._known:
            self._known[module] = digest(platform.python_version(), platform.machine(), self._closure(module))
        return self._known[module]

    def parts(self, target: str) -> dict[str, str]:
        """What `of` hashes: the checksum of each module, and the version of each library."""
        found: dict[str, str] = {}
        for name, content in self._closure(target.partition(":")[0]):
            if content == self.checksums.get(name):
                found[f"module {name}"] = content[:8]
            elif content:
                found |= self._installed[name]
        return found

    def place(self, target: str) -> str:
        return str(self._sources.path(target.partition(":")[0]))

    def _closure(self, start: str) -> list[tuple[str, str]]:
        home = start.partition(".")[0]
        found: dict[str, str] = {}
        waiting = lineage(start)
        while waiting:
            module = waiting.pop()
            root = module.partition(".")[0]
            if module in found or (root in sys.stdlib_module_names and root != home):
                continue
            if versions := self._library_versions(root, home):
                found[root] = repr(sorted(versions.items()))
                self.libraries |= versions
            else:
                waiting += self._read(module)
                found[module] = self.checksums.get(module, "")
        return sorted(found.items())

    def _read(self, module: str) -> set[str]:
        if module not in self._imports:
            if path := self._sources.path(module):
                self.checksums[module] = checksum(path)
            self._imports[module] = self._sources.imports(module)
        return self._imports[module]

    def _library_versions(self, root: str, home: str) -> dict[str, str]:
        """Empty for code that can change while its version stays: ours, the plugin's, a checkout's."""
        versions = self._installed.get(root, {})
        if root in ("bench", home) or versions == self._installed.get(home):
            return {}
        path = self._sources.path(root)
        return {} if path and _INSTALL_FOLDERS.isdisjoint(path.parts) else versions

    @cached_property
    def _installed(self) -> dict[str, dict[str, str]]:
        """Import name → distribution → version. Slow to gather, so kept until a package is installed."""
        folders = [folder for folder in sys.path if os.path.isdir(folder)]
        names = sorted(name for folder in folders for name in os.listdir(folder) if name.endswith("-info"))
        key = digest("installed", sys.prefix, names)
        if key not in self._store:
            self._store[key] = {
                root: {name: metadata.version(name) for name in distributions if name}
                for root, distributions in metadata.packages_distributions().items()
            }
        installed: dict[str, dict[str, str]] = self._store[key]
        return installed
