"""Facts about Python modules, read from their source without importing them."""

import ast
import importlib.util
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


class Sources:
    """Reads each file once; make a new one to see edits."""

    def __init__(self) -> None:
        self._specs: dict[str, ModuleSpec | None] = {}
        self._trees: dict[str, ast.Module] = {}

    def spec(self, module: str) -> ModuleSpec | None:
        if module not in self._specs:
            self._specs[module] = self._find(module)
        return self._specs[module]

    def path(self, module: str) -> Path | None:
        spec = self.spec(module)
        return Path(spec.origin) if spec and spec.origin and spec.has_location else None

    def tree(self, module: str) -> ast.Module:
        """Empty for a module that is missing, compiled or malformed: importing it will say which."""
        if module not in self._trees:
            path = self.path(module)
            try:
                self._trees[module] = ast.parse(path.read_bytes() if path and path.suffix == ".py" else "")
            except (SyntaxError, ValueError):
                self._trees[module] = ast.parse("")
        return self._trees[module]

    def imports(self, module: str) -> set[str]:
        """Every dotted name that running any part of the module may import, with its parents."""
        found = {name for node in _statements(self.tree(module)) for name in self._imported(module, node)}
        return {parent for name in found for parent in lineage(name)}

    def importable(self, module: str) -> bool:
        """Whether the module parses and the libraries that it always imports are installed."""
        body = self.tree(module).body
        roots = {name.partition(".")[0] for node in body for name in self._imported(module, node)}
        return bool(body) and all(self.spec(root) for root in roots)

    def summary(self, module: str, name: str) -> str:
        """The first line of a definition's docstring, or else of its module's."""
        tree = self.tree(module)
        text = ast.get_docstring(tree)
        for node in tree.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
                text = ast.get_docstring(node) or text
            elif isinstance(node, ast.ImportFrom) and (origin := self._origin(module, node)) != module:
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        return self.summary(origin, alias.name)
        return (text or "").partition("\n")[0]

    def _find(self, module: str) -> ModuleSpec | None:
        parent, _, name = module.rpartition(".")
        if not parent:
            try:
                return importlib.util.find_spec(module)
            except ValueError:
                return None
        # By its last part alone: the full name of a namespace package makes the finder import its parent.
        outer = self.spec(parent)
        folders = outer and outer.submodule_search_locations
        if not folders:
            return None
        spec = PathFinder.find_spec(name, list(folders))
        if spec and not spec.has_location:
            spec.submodule_search_locations = [str(Path(folder, name)) for folder in folders]
        return spec

    def _imported(self, module: str, node: ast.AST) -> list[str]:
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            return [f"{self._origin(module, node)}.{alias.name}" for alias in node.names]
        return []

    def _origin(self, module: str, node: ast.ImportFrom) -> str:
        if not node.level:
            return node.module or ""
        spec = self.spec(module)
        parts = module.split(".") + (["__init__"] if spec and spec.submodule_search_locations else [])
        return ".".join(parts[: -node.level] + ([node.module] if node.module else []))


def lineage(module: str) -> list[str]:
    """`a.b.c` gives `a`, `a.b` and `a.b.c`: what importing it runs."""
    parts = module.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    typing_only = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for field in ("orelse", "finalbody", "handlers", "cases", *(() if typing_only else ("body",))):
        for child in getattr(node, field, ()):
            yield from _statements(child)
