"""The files and folders that a function names in its defaults, or that `partial` has bound to it."""

import inspect
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import Any

POSITIONAL = ""
"""Stands for the name of the values that cannot be given by name."""


def defaults_with_text(function: Callable[..., Any]) -> dict[str, Any]:
    """Which of them are paths depends on the disk, and so is asked anew in every run."""
    parameters = inspect.signature(function).parameters.values()
    named = {one.name: one.default for one in parameters if one.kind is not one.POSITIONAL_ONLY}
    unnamed = [one.default for one in parameters if one.kind is one.POSITIONAL_ONLY]
    if isinstance(function, partial):
        named |= function.keywords
        unnamed += function.args
    # Other values might take the plugin's module to unpickle, so only their texts are kept.
    kept = {name: value for name, value in named.items() if any(texts(value)) and _is_builtin(value)}
    unnamed += [value for name, value in named.items() if name not in kept]
    return kept | {POSITIONAL: sorted(texts(unnamed), key=str)}


def texts(value: object) -> Iterator[str | PurePath]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from texts(item)
    elif isinstance(value, PurePath):
        yield value
    elif isinstance(value, str):
        yield str.__str__(value)


def is_word(text: str | PurePath) -> bool:
    """Such as "none" or "auto", which may be the name of a file by chance."""
    return isinstance(text, str) and {".", "/", os.sep}.isdisjoint(text)


def names_content(text: str | PurePath) -> bool:
    """Not a device, nor "/" or ".", which are separators or places to write to more often than inputs."""
    return os.path.isfile(text) or (os.path.isdir(text) and not Path.cwd().is_relative_to(Path(text).resolve()))


def _is_builtin(value: Any) -> bool:
    if type(value) is dict:
        return _is_builtin(list(value.items()))
    if type(value) in (list, tuple):
        return all(map(_is_builtin, value))
    return isinstance(value, PurePath) or type(value) in (str, int, float, bool, type(None))
