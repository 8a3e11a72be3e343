"""Writes a plugin package from one of a domain's templates."""

import ast
import builtins
import keyword
import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from bench.core.discovery.registry import KINDS, Registry
from bench.core.errors import UsageError, unknown

_PLACEHOLDER = re.compile(r"\btemplate\b")
_TRY_IT = re.compile(r"bench run .*")
_LONGEST_NAME = 60

_PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{distribution}"
version = "0.1.0"
requires-python = ">=3.11"
# The libraries that the plugin needs beside bench, which loads it.
dependencies = []

[project.entry-points."bench.{domain}.{kind}"]
{name} = "{target}"

[tool.hatch.build.targets.wheel]
packages = ["src/{package}"]
"""
_README = """\
# {name}

A plugin of the kind `{kind}` for bench's `{domain}` domain. It is in `{source}`.

In an environment that has bench and pytest:

```sh
pip install --editable .
bench check {full_name}
pytest
{run}
```
"""
_TEST = """\
import bench


def test_it_keeps_its_contract():
    # Raises, and says what to change, if it does not.
    bench.check("{full_name}")
"""


class Scaffold(NamedTuple):
    """`source` is the file to edit, and `run` a command that puts the plugin on a board."""

    folder: Path
    source: Path
    run: str


def new_plugin(domain: str, kind: str, name: str, parent: Path = Path()) -> Scaffold:
    """Write an installable package with a working plugin and its test into `parent / name`."""
    registry = Registry()
    template = _template(registry, domain, kind)
    _check_name(registry, domain, kind, name)
    package, function = f"bench_{name.replace('-', '_')}", _identifier(name, kind, template)
    text = _PLACEHOLDER.sub(function, _TRY_IT.sub(lambda line: _PLACEHOLDER.sub(name, line[0]), template))
    module = f"src/{package}/__init__.py"
    facts = {
        "domain": domain,
        "kind": kind,
        "name": name,
        "full_name": f"{domain}.{kind}.{name}",
        "package": package,
        "distribution": package.replace("_", "-"),
        "target": package if kind == "suite" else f"{package}:{function}",
        "source": f"src/{package}/{name}.toml" if kind == "suite" else module,
        "run": found[0] if (found := _TRY_IT.search(text)) else f"bench list {kind}",
    }
    files = {
        "pyproject.toml": _PYPROJECT.format_map(facts),
        "README.md": _README.format_map(facts),
        ".gitignore": "__pycache__/\n.venv/\ndist/\n",
        f"tests/test_{package}.py": _TEST.format_map(facts),
        module: f'"""The package that holds {name}.toml."""\n',
    }
    folder = parent / name
    _write(folder, files | {facts["source"]: text})
    return Scaffold(folder, folder / facts["source"], facts["run"])


def contract_of(registry: Registry, domain: str, kind: str) -> str:
    """How such a plugin is called and what it returns, as its template's docstring says."""
    try:
        docstring = ast.get_docstring(ast.parse(_template(registry, domain, kind))) or ""
    except UsageError:
        return ""
    return f"{_TRY_IT.sub('', docstring).strip()}\n\nFor one that works, see: bench new {domain} {kind} example"


def _template(registry: Registry, domain: str, kind: str) -> str:
    if not (package := registry.domain(domain).templates):
        raise UsageError(f"the domain {domain!r} brings no templates")
    files = {Path(file.name).stem: file for file in resources.files(package).iterdir() if Path(file.name).stem in KINDS}
    if kind not in files:
        raise unknown(f"kind of {domain} plugin", kind, files)
    return files[kind].read_text("utf-8")


def _check_name(registry: Registry, domain: str, kind: str, name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > _LONGEST_NAME:
        raise UsageError(
            f"{name!r} cannot be a plugin's name: it takes up to {_LONGEST_NAME} lower-case letters, digits and "
            f"hyphens, and starts with a letter, as in my-{kind}"
        )
    # A suite is named without its domain.
    for plugin in registry.of_kind(kind, None if kind == "suite" else domain):
        if plugin.name == name:
            raise UsageError(f"there is a {plugin} already; choose another name")


def _identifier(name: str, kind: str, template: str) -> str:
    """The function's name, which must not hide anything that the template uses."""
    plain = name.replace("-", "_")
    code = re.sub(r'""".*?"""', "", template, flags=re.DOTALL)
    taken = keyword.iskeyword(plain) or hasattr(builtins, plain) or re.search(rf"\b{plain}\b", code)
    return f"{plain}_{kind}" if taken else plain


def _write(folder: Path, files: dict[str, str]) -> None:
    try:
        folder.mkdir()
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
    except FileExistsError as error:
        raise UsageError(f"{folder} exists already; choose another name, or remove it") from error
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error
