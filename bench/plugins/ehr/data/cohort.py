"""Patients × code categories, as a sparse matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bench.core.errors import UsageError, unknown
from bench.plugins.ehr.data.layout import Layout
from bench.plugins.ehr.data.microdata import Microdata

Matrix: TypeAlias = sparse.csr_array
"""Positive whole numbers, with sorted indices and no stored zero."""
Encoding = Literal["binary", "count"]
Indices = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
MAX_COUNT = 1_000_000


@dataclass(frozen=True)
class Cohort:
    """One row a patient, all admissions pooled. It keeps no identifier.

    Args:
        counts: How often each patient has each of `codes`.
        demographics: A row for each patient, where such columns were asked for.
        layout: The columns of the file that it came from.
        notes: What the reader decided or left out.
        table: The same patients as a table to anonymise, where the data set has one.
    """

    counts: Matrix
    codes: tuple[str, ...]
    demographics: pd.DataFrame = field(default_factory=pd.DataFrame)
    layout: Layout | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)
    table: Microdata | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", as_matrix(self.counts, self.codes))

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    def matrix(self, encoding: str) -> Matrix:
        if encoding not in ("binary", "count"):
            raise unknown("encoding", encoding, ("binary", "count"))
        return binary(self.counts) if encoding == "binary" else self.counts


def as_matrix(cells: Any, codes: Sequence[str]) -> Matrix:
    """Any dense or sparse array of counts, checked, as a new `Matrix`."""
    shape = tuple(np.shape(cells))
    if len(shape) != 2 or shape[1] != len(codes):
        raise UsageError(f"a matrix with {len(codes)} columns was expected, not the shape {shape}")
    matrix = sparse.csr_array(cells, copy=True)
    matrix.sum_duplicates()
    values = matrix.data
    if (wrong := ~((values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values)))).any():
        raise UsageError(
            f"the column {codes[matrix.indices[wrong][0]]} holds a cell that is not a count: "
            f"NaN, a fraction, negative, or above {MAX_COUNT:,}"
        )
    matrix.eliminate_zeros()
    parts = (part.astype(np.int32, copy=False) for part in (matrix.data, matrix.indices, matrix.indptr))
    return sparse.csr_array(tuple(parts), shape=shape)


def binary(matrix: Matrix) -> Matrix:
    return sparse.csr_array((np.ones_like(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)


def holders(matrix: Matrix) -> Indices:
    """For each code, how many patients have it."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def lengths(matrix: Matrix) -> Indices:
    """For each patient, how many distinct codes they have."""
    return np.diff(matrix.indptr)


def record_keys(matrix: Matrix) -> NDArray[np.uint64]:
    """A 64-bit hash of each row's set of codes. Among a million rows, two sets collide once in 10⁷ cohorts."""
    salts = np.random.default_rng(0).integers(2**64, size=int(matrix.shape[1]), dtype=np.uint64)
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(salts[matrix.indices])])
    return totals[matrix.indptr[1:]] - totals[matrix.indptr[:-1]]


def aligned(cohort: Cohort, codes: Sequence[str]) -> Matrix:
    """Its counts under other columns; codes that are not among them are left out."""
    position = pd.Index(codes).get_indexer(pd.Index(cohort.codes))
    cells = cohort.counts.tocoo()
    kept = position[cells.col] >= 0
    places = (cells.row[kept], position[cells.col[kept]])
    return as_matrix(sparse.coo_array((cells.data[kept], places), shape=(len(cohort), len(codes))), codes)
