"""Checks a value from a suite file or the command line against what it replaces."""

import json
import math
import os
import tomllib
from typing import Any

from bench.core.domain import Setting
from bench.core.errors import UsageError, unknown

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", list: "a list"}


def parse_assignment(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value.strip()):
        raise UsageError(f"{option} takes NAME=VALUE, not {text!r}")
    return key.strip(), value.strip()


def coerce(name: str, value: Any, setting: Setting) -> Any:
    """`value` in the type of the setting's default. Text from a command line is read as TOML."""
    expected = list if isinstance(setting.default, tuple) else type(setting.default)
    if isinstance(value, str) and expected is not str:
        value = read_toml(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, tuple):
        value = list(value)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if expected is float and type(value) is int:
        # Through text, so that a number too large for a float becomes infinite and raises nothing.
        value = float(str(value))
    if expected in _TYPE_NAMES and type(value) is not expected:
        raise UsageError(f"{name} must be {_TYPE_NAMES[expected]}, not {value!r}")
    if isinstance(value, float) and math.isnan(value):
        raise UsageError(f"{name} must be a number, not NaN")
    if setting.choices and value not in setting.choices:
        raise unknown(f"value for {name}", str(value), setting.choices)
    if setting.range and not (isinstance(value, int | float) and setting.range[0] <= value <= setting.range[1]):
        raise UsageError(f"{name} must lie between {setting.range[0]:.10g} and {setting.range[1]:.10g}, not {value!r}")
    return tuple(value) if isinstance(setting.default, tuple) else value


def as_typed(value: Any) -> str:
    """A value as it would be typed after `--set KEY=`."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, bool | list | tuple):
        return json.dumps(as_json(value), ensure_ascii=False)
    return str(value)


def read_toml(text: str) -> Any:
    spelled = text.lower() if text.lower() in ("true", "false") else "0" + text if text.startswith(".") else text
    try:
        return tomllib.loads(f"value = {spelled}")["value"]
    except (ValueError, RecursionError):
        return text


def as_json(value: Any) -> Any:
    """`value` as a reader of its JSON would get it: arrays become lists, and what JSON lacks becomes text."""
    text = json.dumps(value, default=lambda other: other.tolist() if hasattr(other, "tolist") else str(other))
    return json.loads(text, parse_constant=str)
