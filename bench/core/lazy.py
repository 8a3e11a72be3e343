"""Lets a package offer names without importing their modules until they are used."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any


def lazy_exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for the names that a package imports as `x as x` under `TYPE_CHECKING`."""

    @cache
    def homes() -> dict[str, str]:
        nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[package])))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        return {alias.name: str(node.module) for node in imports for alias in node.names if alias.asname}

    def get(name: str) -> Any:
        if name.startswith("_") or name not in homes():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes()[name]), name)

    return get, lambda: sorted(homes())
