"""A plugin with some parameters fixed, written as one value of an axis: `jaccard(threshold=0.05)`."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from bench.core.errors import UsageError
from bench.core.values import parse_assignment, read_toml

_POINT = re.compile(r"(.+?)\((\s*\w+\s*=.*)\)")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)


def label(name: str, parameters: Mapping[str, Any]) -> str:
    """The one spelling of a point, which `parse` reads back."""
    listed = ", ".join(f"{key}={spell(parameters[key])}" for key in sorted(parameters))
    return f"{name}({listed})" if parameters else name


def parse(value: str) -> tuple[str, dict[str, Any]]:
    """The plugin's name or path, and the parameters that the value fixes."""
    if not (match := _POINT.fullmatch(value)) or os.path.exists(value):
        return value, {}
    given = [parse_assignment(part, f"each parameter in {value}") for part in split_list(match[2])]
    if len(dict(given)) < len(given):
        raise UsageError(f"{value} gives a parameter twice")
    return match[1].strip(), {key: read_toml(text) for key, text in given}


def plugin_of(value: str) -> str:
    return parse(value)[0]


def split_list(text: str) -> list[str]:
    """Splits at the commas that are outside brackets and quotes, and drops empty items."""
    items, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth = max(depth + (token in "([") - (token in ")]"), 0)
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item for item in items if item.strip()]


def spell(value: Any) -> str:
    """As in TOML, but a plain word needs no quotes."""
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w-]*", value) and read_toml(value) == value:
        return value
    return _toml(value)


def _toml(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if not isinstance(value, str | int | float):
        raise UsageError(f"a parameter takes a number, text, true, false or a list of them, not {value!r}")
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
