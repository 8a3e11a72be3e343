"""The import rules, read from the source."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import bench

ROOT = Path(bench.__file__).parent
PLUGINS = ROOT / "plugins"


def imports(path):
    package = ".".join(path.relative_to(ROOT.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def breaches(paths, *forbidden):
    prefixes = tuple(f"{name}." for name in forbidden)
    return [f"{path}: {name}" for path in paths for name in imports(path) if f"{name}.".startswith(prefixes)]


def test_the_check_sees_imports():
    assert breaches([ROOT / "api.py"], "bench.core")


def test_the_harness_imports_no_domain_and_no_torch():
    harness = [path for path in ROOT.rglob("*.py") if PLUGINS not in path.parents]
    assert breaches(harness, "bench.plugins", "torch", "torch_geometric") == []


def test_the_core_does_not_import_what_is_built_on_it():
    assert breaches((ROOT / "core").rglob("*.py"), "bench.cli", "bench.api") == []


def test_domains_do_not_import_each_other():
    domains = [path.parent.name for path in PLUGINS.glob("*/__init__.py")]
    found = {
        domain: breaches((PLUGINS / domain).rglob("*.py"), *(f"bench.plugins.{d}" for d in domains if d != domain))
        for domain in domains
    }
    assert not any(found.values()), found
