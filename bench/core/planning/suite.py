"""Suite files: which products of axes to run, at which sizes, and which boards to draw."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from bench.core.discovery import functions
from bench.core.discovery.registry import Registry
from bench.core.domain import Domain, Setting
from bench.core.errors import UsageError, unknown
from bench.core.planning import points
from bench.core.values import coerce

FORMAT = 1
MAX_BYTES = 1_000_000
SUITE_NAME = r"\w[\w .()-]*"
SEEDS = Setting(5, (1, 10_000))
TIMEOUT = Setting(3600.0, (0.001, 1e7))
_TRIALS = Setting(0, (0, 10_000))

Slice = dict[str, list[str]]
"""The values of each axis in one product; `metric` is among them."""

_SIZE_KEYS = {"seeds": int, "timeout": object, "axes": dict, "slices": list, "set": dict, "grids": dict, "tune": dict}
_KEYS = _SIZE_KEYS | {
    **dict.fromkeys(("name", "domain", "summary", "text"), str),
    "format": int,
    "offers": list,
    "optional": dict,
    "sizes": dict,
    "boards": list,
}
_SHAPES = {str: "text", int: "a whole number", list: "a list", dict: "a table", bool: "true or false"}


@dataclass(frozen=True)
class Board:
    """One section of the page. docs/suites.md explains the fields."""

    title: str
    kind: str = "table"
    text: str = ""
    metrics: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    per: list[str] = field(default_factory=list)
    where: Slice = field(default_factory=dict)
    fold: bool = False


@dataclass(frozen=True)
class Tune:
    """How the grids on one axis are searched. docs/suites.md explains the fields."""

    metric: str
    trials: int | None
    at: dict[str, str]


@dataclass(frozen=True)
class Suite:
    """A suite at one size. `set` holds settings, and like `grids` parameters as `plugin.parameter`."""

    name: str
    domain: str
    summary: str
    text: str
    size: str
    seeds: int
    timeout: float
    offers: list[str]
    optional: Slice
    slices: list[Slice]
    set: dict[str, Any]
    grids: dict[str, list[Any]]
    tune: dict[str, Tune]
    boards: list[Board]


def is_file_name(suite: str) -> bool:
    return suite.lower().endswith(".toml")


def load_suite(suite: str, size: str, registry: Registry) -> Suite:
    """An installed suite by its name, or a TOML file."""
    path = Path(suite) if is_file_name(suite) else registry.find("suite", suite).suite_file()
    with _at(path):
        return _parse(_read(path), path.stem, size, registry)


def sizes_of(path: str) -> list[str]:
    with _at(path):
        return list({"default": {}} | _checked(_read(Path(path)), _KEYS).get("sizes", {}))


def axis_values(domain: Domain, name: str, given: object, registry: Registry, domain_name: str) -> list[str]:
    """Checked values in their one spelling, without repeats."""
    axis = domain.axis(name)
    values = []
    for value in given if isinstance(given, list | tuple) else [given]:
        if isinstance(value, bool) or not isinstance(value, str | int | float | Path):
            raise UsageError(f"{name} takes names or numbers, not {value!r}")
        text = str(value).strip()
        if text == axis.default == "":
            pass
        elif not axis.kind:
            try:
                text = axis.parse(text)
            except ValueError as error:
                raise UsageError(f"{name} {text!r}: {error}") from error
        else:
            text, parameters = points.parse(text)
            if functions.is_reference(text):
                text = functions.adopt(registry, domain_name, axis.kind, text)
            elif not (axis.reader and _is_path(text, axis.kind, registry, domain_name)):
                registry.find(axis.kind, text, domain_name)
            text = points.label(text, parameters)
        values.append(text)
    if not values:
        raise UsageError(f"{name} has no values")
    return list(dict.fromkeys(values))


def _is_path(text: str, kind: str, registry: Registry, domain: str) -> bool:
    if not text or any(plugin.name == text for plugin in registry.of_kind(kind, domain)):
        return False
    if re.search(r"[./\\]", text) and not os.path.exists(text):
        raise UsageError(f"{text}: no such file or folder")
    return os.path.exists(text)


@contextmanager
def _at(place: object) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from error


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"a suite file may have {MAX_BYTES:,} bytes at most")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(error.strerror) from error
    except UnicodeDecodeError as error:
        raise UsageError("it is not UTF-8 text, which TOML requires; save it as UTF-8") from error
    except ValueError as error:
        raise UsageError(f"it is not valid TOML: {error}") from error
    except RecursionError as error:
        raise UsageError("its values are nested too deeply") from error


def _checked(table: object, keys: Mapping[str, type]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"expected a table, not {table!r}")
    for key, value in table.items():
        if key not in keys:
            raise unknown("key", key, keys)
        if not isinstance(value, keys[key]):
            raise UsageError(f"{key} must be {_SHAPES[keys[key]]}, not {value!r}")
    return table


def _parse(document: dict[str, Any], stem: str, size: str, registry: Registry) -> Suite:
    if document.get("format", FORMAT) != FORMAT:
        raise UsageError(f"it has format {document['format']!r}, and this version of bench reads format {FORMAT}")
    _checked(document, _KEYS)
    if "domain" not in document:
        raise UsageError('it names no domain; add a line such as domain = "graph"')
    name = document.get("name", stem)
    if not re.fullmatch(SUITE_NAME, name):
        raise UsageError(
            f"the name {name!r} becomes a folder's, so it takes letters, digits and hyphens only; set name"
        )
    domain = registry.domain(document["domain"])

    def axes(table: object, place: str) -> Slice:
        with _at(place):
            if not isinstance(table, dict):
                raise UsageError(f"expected a table, not {table!r}")
            return {axis: axis_values(domain, axis, table[axis], registry, document["domain"]) for axis in table}

    sizes = {"default": {}} | document.get("sizes", {})
    for label, table in sizes.items():
        with _at(f"sizes.{label}"):
            _checked(table, _SIZE_KEYS)
    if size not in sizes:
        raise unknown("size", size, sizes)
    sized = document | sizes[size]
    base = axes(document.get("axes", {}), "axes") | axes(sizes[size].get("axes", {}), f"sizes.{size}.axes")
    slices = [base | axes(table, f"slice {n}") for n, table in enumerate(sized.get("slices") or [{}], 1)]
    if not all("metric" in product for product in slices):
        raise UsageError("it lists no metric; add one such as metric = [...] under [axes] or in every slice")
    tunes = [document.get("tune", {}), sizes[size].get("tune", {})]
    return Suite(
        name=name,
        domain=document["domain"],
        summary=document.get("summary", ""),
        text=document.get("text", ""),
        size=size,
        seeds=coerce("seeds", sized.get("seeds", SEEDS.default), SEEDS),
        timeout=coerce("timeout", sized.get("timeout", TIMEOUT.default), TIMEOUT),
        offers=[str(offer) for offer in document.get("offers", [])],
        optional=axes(document.get("optional", {}), "optional"),
        slices=slices,
        set=_dotted(document.get("set", {})) | _dotted(sizes[size].get("set", {})),
        grids=_grids(_dotted(document.get("grids", {})) | _dotted(sizes[size].get("grids", {}))),
        tune={
            axis: _tune(axis, [table.get(axis, {}) for table in tunes], domain, axes)
            for axis in dict.fromkeys(axis for table in tunes for axis in table)
        },
        boards=[_board(table, n, domain, axes) for n, table in enumerate(document.get("boards", []), 1)],
    )


def _dotted(table: Mapping[str, Any], depth: int = 2) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict) and depth:
            flat |= {f"{key}.{inner}": item for inner, item in _dotted(value, depth - 1).items()}
        else:
            flat[key] = value
    return flat


def _grids(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    grids = {}
    for key, values in table.items():
        with _at(f"grids.{key}"):
            if not ("." in key and isinstance(values, list) and values):
                raise UsageError("a grid is written as plugin.parameter = [value, value, ...]")
            grids[key] = list({points.spell(value): value for value in values}.values())
    return grids


def _tune(axis: str, tables: list[object], domain: Domain, axes: Callable[[object, str], Slice]) -> Tune:
    with _at(f"tune.{axis}"):
        if domain.axis(axis).kind != axis or axis in ("dataset", "metric"):
            raise UsageError("only methods can be tuned; a data set's or a metric's grid is shown as labelled rows")
        if not domain.validation:
            raise UsageError(
                "this domain sets no validation data aside, and choosing on the test data would flatter the methods; "
                "without [tune], each point of a grid is a labelled row"
            )
        keys = {"metric": str, "trials": int, "at": dict}
        given = {key: value for table in tables for key, value in _checked(table, keys).items()}
        if "metric" not in given:
            raise UsageError('it names no metric to choose by; add a line such as metric = "accuracy"')
        at = axes(given.get("at", {}), "at")
        if any(len(values) > 1 or name in (axis, "metric") for name, values in at.items()):
            raise UsageError("at takes one value for each of the other axes")
        trials = coerce("trials", given["trials"], _TRIALS) if "trials" in given else None
        return Tune(given["metric"], trials, {name: values[0] for name, values in at.items()})


def _board(table: object, number: int, domain: Domain, axes: Callable[[object, str], Slice]) -> Board:
    with _at(f"board {number}"):
        blank = Board("")
        given = _checked(table, {spec.name: type(getattr(blank, spec.name)) for spec in fields(Board)})
        if "title" not in given:
            raise UsageError("it has no title")
        metrics = [str(name) for name in given.get("metrics", [])]
        checked: dict[str, Any] = {"where": axes(given.get("where", {}), "where"), "metrics": metrics}
        board = Board(**given | checked)
        placed = [domain.axis(str(axis)).name for axis in (*board.rows, *board.columns, *board.per)]
        if len(set(placed)) < len(placed):
            raise UsageError(f"{max(placed, key=placed.count)!r} is in its rows, columns and per more than once")
        if board.kind not in (kinds := {"table", "bars", "lines", *domain.boards}):
            raise unknown("kind of board", board.kind, kinds)
        if board.kind not in domain.boards and not (board.rows and board.metrics):
            raise UsageError("it needs rows and metrics")
        return board
