"""Runs a finished task again, in a worker, to see that the plugin leaves its inputs alone and repeats its result."""

import pickle
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from types import GeneratorType
from typing import Any

import cloudpickle
import numpy as np

from bench.core.errors import ContractError
from bench.core.execution.worker import Order, compute
from bench.core.job import Job

_DEPTH = 12


@dataclass(frozen=True)
class _WatchedJob(Job):
    axis: str = ""

    def plugin(self, axis: str) -> Callable[..., Any]:
        function = super().plugin(axis)

        @wraps(function)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            given = {f"argument {number}": value for number, value in enumerate(arguments, 1)}
            before = dict(_contents(given))
            result = function(*arguments, **keywords)
            result = list(result) if isinstance(result, GeneratorType) else result
            if changed := _difference(before, dict(_contents(given))):
                raise ContractError(f"it changed its input ({changed}) in place; work on a copy")
            return result

        return watched if axis == self.axis else function


def watch(job: Job, **stored: object) -> None:
    """`job["order"]` is the task, and `job["axis"]` holds the plugin."""
    order: Order = job["order"]
    watched = _WatchedJob(**{part.name: getattr(order.job, part.name) for part in fields(Job)}, axis=job["axis"])
    again = pickle.loads(cloudpickle.dumps(compute(order._replace(job=watched), job["threads"])))
    first, second = (dict(_contents({"result": result})) for result in (order.store[order.key], again))
    if changed := _difference(first, second) or _difference(second, first):
        raise ContractError(
            f"two runs with one seed differ (in the {changed} of the stage {order.run.rpartition(':')[2]!r}); draw "
            "only from the generator or seed that it is handed, keep nothing between calls, and declare its files"
        )


def _difference(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    """Parts that are only in `after` do not count, since objects fill caches as they are read."""
    return next((path for path, content in before.items() if after.get(path) != content), "")


def _contents(parts: Mapping[Any, Any], within: str = "", depth: int = _DEPTH) -> Iterator[tuple[str, object]]:
    """The path and a digest of every number, text, array and table that can be reached through public attributes.

    A stage may note how long it took under the name `seconds`, which is left out.
    """
    for name, value in parts.items() if depth else ():
        if name == "seconds":
            continue
        path = f"{within}.{name}" if within else str(name)
        if (content := _digest(value)) is not None:
            yield path, content
        elif isinstance(value, list | tuple):
            yield f"{path}.length", len(value)
            yield from _contents(
                dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True)), path, depth - 1
            )
        else:
            yield from _contents(_parts(value), path, depth - 1)


def _digest(value: Any) -> object:
    if isinstance(value, str | bytes | int | float | np.generic):
        return repr(value)
    # Tables, sparse matrices and tensors, whose libraries the core need not import.
    if hasattr(value, "to_csv"):
        return zlib.crc32(value.to_csv().encode())
    if hasattr(value, "tocsr"):
        matrix = value.tocsr(copy=True)
        matrix.sum_duplicates()
        return [_digest(part) for part in (matrix.data, matrix.indices.astype(int), matrix.indptr.astype(int))]
    if hasattr(value, "to_dense") and hasattr(value, "detach"):
        return _digest(value.detach().to_dense().cpu().numpy())
    if isinstance(value, np.ndarray):
        return value.shape, zlib.crc32(repr(value.tolist()).encode() if value.dtype == object else value.tobytes())
    return None


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "state_dict") and not isinstance(value, type):
        return value.state_dict()
    attributes = {} if callable(value) else getattr(value, "__dict__", {})
    return {name: part for name, part in attributes.items() if not name.startswith("_")}
