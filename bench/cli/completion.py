"""Shell completion of the names that are installed. It imports no plugin."""

import contextlib
import os
import re
from collections.abc import Iterable
from glob import escape, glob
from pathlib import Path

import click
from click.shell_completion import BashComplete, CompletionItem, add_completion_class, split_arg_string

from bench.core.discovery.registry import KINDS, Plugin, Registry
from bench.core.errors import BenchError


@add_completion_class
class _Bash(BashComplete):
    """Bash parts `defense=jac` into three words, and replaces only what follows the sign."""

    def get_completion_args(self) -> tuple[list[str], str]:
        typed = [*split_arg_string(os.environ["COMP_WORDS"]), ""][1 : int(os.environ["COMP_CWORD"]) + 1]
        *words, incomplete = re.sub(r"\0([=:])(\0|$)", r"\1", "\0".join(typed)).split("\0")
        self._kept = incomplete[: incomplete.rfind("=") + 1]
        return words, incomplete

    def format_completion(self, item: CompletionItem) -> str:
        kept = re.sub(r"^--[\w-]+=", "", self._kept)
        return f"{item.type},{str(item.value).removeprefix(kept)}"


def domains(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _starting(typed, (point.name for point in Registry().group("bench.domains")))


def kinds(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _starting(typed, {plugin.kind for plugin in _plugins(context.params.get("domain"))} or KINDS)


def plugins(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _starting(typed, (plugin.name for plugin in _plugins(context.params.get("domain"))))


def datasets(context: click.Context, parameter: click.Parameter, typed: str) -> list[str] | list[CompletionItem]:
    names = (plugin.name for plugin in Registry().of_kind("dataset", context.params.get("domain")))
    return _starting(typed, names) or [CompletionItem(typed, type="file")]


def suites(context: click.Context, parameter: click.Parameter, typed: str) -> list[str] | list[CompletionItem]:
    names = [*(plugin.name for plugin in Registry().of_kind("suite")), *glob(f"{escape(typed)}*.toml")]
    return _starting(typed, set(names) - {"pyproject.toml"}) or [CompletionItem(typed, type="file")]


def sizes(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _starting(typed, {"default", *_suite(context).get("sizes", ("smoke", "paper"))})


def picks(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """`AXIS=A,B`."""
    installed = _plugins(_suite(context).get("domain"))
    axis, equals, listed = typed.partition("=")
    if not equals:
        found = _starting(typed, (f"{plugin.kind}={plugin.name}" for plugin in installed if plugin.kind != "suite"))
        axes = sorted({word.partition("=")[0] + "=" for word in found})
        # A shell puts a space after a single match, so the last axis left comes with its values.
        return axes if len(axes) > 1 else found
    before = listed[: listed.rfind(",") + 1]
    return _starting(typed, (f"{axis}={before}{plugin.name}" for plugin in installed if plugin.kind == axis))


def _suite(context: click.Context) -> dict[str, str]:
    import tomllib

    name = context.params.get("suite") or ""
    with contextlib.suppress(BenchError, OSError, ValueError):
        path = Path(name) if name.lower().endswith(".toml") else Registry().find("suite", name).suite_file()
        return tomllib.loads(path.read_text("utf-8-sig"))
    return {}


def _plugins(domain: str | None) -> list[Plugin]:
    return [plugin for plugin in Registry().plugins if domain in (None, plugin.domain)]


def _starting(typed: str, words: Iterable[str]) -> list[str]:
    return sorted({word for word in words if word.startswith(typed)})
