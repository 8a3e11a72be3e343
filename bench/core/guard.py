"""Catches a plugin that writes into its input."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from bench.core.errors import ContractError


@contextmanager
def unchanged(what: str, arrays: Callable[[], Iterable[ArrayLike]]) -> Iterator[None]:
    """Raise if `arrays()` holds other values after the block than before it."""

    def checksums() -> list[tuple[object, ...]]:
        return [(array.shape, zlib.crc32(array.data)) for array in map(np.ascontiguousarray, arrays())]

    before = checksums()
    yield
    if checksums() != before:
        raise ContractError(f"it changed its input ({what}) in place; work on a copy")
