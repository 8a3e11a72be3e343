"""Reads a plugin's declaration and parameters, in a worker, so that the parent never imports it."""

import inspect
import pkgutil
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from bench.core.declare import Declaration, declaration_of
from bench.core.discovery.extras import install_hint
from bench.core.domain import Setting
from bench.core.errors import ContractError, Unavailable, unknown
from bench.core.job import Job
from bench.core.values import coerce


@dataclass(frozen=True)
class Description:
    declaration: Declaration = field(default_factory=Declaration)
    parameters: dict[str, Setting] = field(default_factory=dict)
    summary: str = ""


def describe(job: Job) -> Description:
    try:
        function = pkgutil.resolve_name(job["target"])
    except ModuleNotFoundError as error:
        if job["extras"]:
            raise Unavailable(f"{error.name} is missing; {install_hint(job['package'], job['extras'])}") from error
        raise ContractError(f"it cannot be imported: {error}") from error
    except Exception as error:
        raise ContractError(f"it cannot be imported: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise ContractError(f"{job['target']} is not a function")
    declaration = declaration_of(function)
    if job["kind"] == "metric" and declaration.measure is None:
        raise ContractError("a metric must declare its subject and direction with @bench.metric(on=..., better=...)")
    summary = (inspect.getdoc(function) or "").partition("\n")[0]
    return Description(declaration, parameters_of(function), summary)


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
        return all(map(_is_plain, value))
    return type(value) in (bool, int, float, str)
