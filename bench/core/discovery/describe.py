"""Reads a plugin's declaration and parameters, in a worker, so that the parent never imports it."""

import inspect
import pkgutil
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

from bench.core.declare import Declaration, declaration_of
from bench.core.discovery.defaults import defaults_with_text
from bench.core.discovery.extras import install_hint
from bench.core.domain import Setting
from bench.core.errors import ContractError, Unavailable, unknown, withheld
from bench.core.job import Job
from bench.core.values import coerce

# Larger defaults are data, which is not to be published as a parameter.
_MAX_ITEMS = 16
_MAX_CHARACTERS = 200


@dataclass(frozen=True)
class Description:
    declaration: Declaration = field(default_factory=Declaration)
    parameters: dict[str, Setting] = field(default_factory=dict)
    summary: str = ""
    texts: dict[str, Any] = field(default_factory=dict)
    """The defaults that may name files. They are never published."""


def describe(job: Job) -> Description:
    try:
        function = pkgutil.resolve_name(job["target"])
    except ModuleNotFoundError as error:
        if job["extras"]:
            raise Unavailable(f"{error.name} is missing; {install_hint(job['package'], job['extras'])}") from error
        raise ContractError(f"it cannot be imported: {error}") from error
    except Exception as error:
        cause = withheld(error) if job["confidential"] else f"{type(error).__name__}: {error}"
        raise ContractError(f"it cannot be imported: {cause}").with_traceback(error.__traceback__) from error
    if not callable(function):
        raise ContractError(f"{job['target']} is not a function")
    declaration = declaration_of(function)
    if job["kind"] == "metric" and declaration.measure is None:
        raise ContractError("a metric must declare its subject and direction with @bench.metric(on=..., better=...)")
    parameters = parameters_of(function)
    if job["confidential"] and job["plain"]:
        parameters |= {name: Setting(None) for name, one in parameters.items() if isinstance(one.default, tuple | list)}
    return Description(declaration, parameters, _summary(function), defaults_with_text(function))


def parameters_of(function: Any) -> dict[str, Setting]:
    """Its keyword defaults. `Literal[...]` limits one to choices, and `Annotated[float, (low, high)]` to a range."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except NameError:
        signature = inspect.signature(function)
    return {
        name: _setting(parameter)
        for name, parameter in signature.parameters.items()
        if parameter.default is not parameter.empty
    }


def checked_options(function: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Values for a plugin that is called in this process, held against its parameters."""
    parameters = parameters_of(function)
    for name in options:
        if name not in parameters:
            raise unknown("option", name, parameters)
    return {name: coerce(name, value, parameters[name]) for name, value in options.items()}


def _summary(function: Any) -> str:
    if isinstance(function, partial) and "__doc__" not in vars(function):
        return _summary(function.func)
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _setting(parameter: inspect.Parameter) -> Setting:
    default = parameter.default if _is_plain(parameter.default) else None
    origin, arguments = typing.get_origin(parameter.annotation), typing.get_args(parameter.annotation)
    if float in (parameter.annotation, *arguments[:1]) and type(default) is int:
        default = float(default)
    if origin is Literal and isinstance(default, str):
        return Setting(default, choices=arguments)
    if origin is Annotated and isinstance(arguments[1], tuple):
        return Setting(default, range=arguments[1])
    return Setting(default)


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return len(value) <= _MAX_ITEMS and all(map(_is_scalar, value))
    return _is_scalar(value)


def _is_scalar(value: object) -> bool:
    if type(value) is str:
        return len(value) <= _MAX_CHARACTERS and len(value.splitlines()) <= 1
    return type(value) in (bool, int, float)
