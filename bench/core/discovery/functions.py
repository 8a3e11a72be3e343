"""Plain functions as plugins, named as `file.py:function` or `module:function`."""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.core.discovery.registry import Plugin, Registry
from bench.core.discovery.source import Sources
from bench.core.errors import UsageError, unknown

HANDED_OVER = "handed_over_"
"""How the modules that `handover` writes begin."""
_REFERENCE = re.compile(r"(?P<place>.+\.py|\w+(?:\.\w+)*):(?P<function>\w+)")


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text)) and not os.path.exists(text)


def adopt(registry: Registry, domain: str, kind: str, reference: str) -> str:
    """Add the function to the registry under its own name, which is returned. Nothing is imported."""
    place, _, name = reference.rpartition(":")
    module = _module_of(Path(place)) if place.endswith(".py") else _findable(place)
    if (defined := Sources().names(module)) and name not in defined:
        raise UsageError(f"{place}: {unknown('function', name, defined)}")
    origin, spelled = ("a Python session", name) if module.startswith(HANDED_OVER) else (place, reference)
    adopted = Plugin(domain, kind, name, origin, f"{module}:{name}", reference=spelled)
    others = registry.of_kind(kind, domain)
    if same := next((plugin for plugin in others if plugin.target == adopted.target), None):
        return same.name
    if rival := next((plugin for plugin in others if plugin.name == name), None):
        raise UsageError(f"there is a {rival} already; give your function another name")
    registry.plugins.append(adopted)
    return name


@contextmanager
def import_path_restored() -> Iterator[None]:
    """Forget the folders that `adopt` adds, so that a later run may use another file of the same name."""
    before = sys.path[:]
    try:
        yield
    finally:
        sys.path[:] = before


def _module_of(file: Path) -> str:
    if not file.is_file():
        raise UsageError(f"{file}: no such file")
    whole = file.absolute()
    root = next((folder for folder in whole.parents if not (folder / "__init__.py").exists()), whole.parent)
    parts = [part for part in whole.relative_to(root).with_suffix("").parts if part != "__init__"]
    if not all(part.isidentifier() for part in parts):
        raise UsageError(f"{file}: Python cannot import it; name it with letters, digits and underscores only")
    _search(root)
    found = Sources().path(module := ".".join(parts))
    if not (found and found.samefile(file)):
        raise UsageError(f"{file}: the name {module!r} is taken by {found or 'another module'}; rename your file")
    return module


def _findable(module: str) -> str:
    if not Sources().spec(module):
        _search(Path.cwd())
        if not Sources().spec(module):
            raise UsageError(f"the module {module!r} is neither installed nor in the working directory")
    return module


def _search(folder: Path) -> None:
    """Workers start with this process's path. The folder goes last, so that its files hide no library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
