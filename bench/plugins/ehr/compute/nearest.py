"""Exact Hamming neighbours between sparse binary rows.

The distance from a to b is |a| plus the sum of 1 − 2a over b's codes, so one sparse product gives a
block of distances at a cost that follows the codes held, not the columns.
"""

from collections.abc import Iterator

import numpy as np
import torch

from bench.plugins.ehr.compute.tensors import SparseRows, floats
from bench.plugins.ehr.data.cohort import Indices, Matrix, binary, lengths, record_keys

# Sized so that a block's inputs and result stay in the processor's cache.
_QUERIES = 64
_REFERENCES = 4096


def nearest_distances(queries: Matrix, references: Matrix) -> Indices:
    """For each query, the count of codes in which the closest reference differs from it."""
    distinct, copy_of = distinct_rows(queries)
    blocks = _blocks(distinct_rows(references)[0])
    found = [torch.stack([(block @ signs).amin(0) for block in blocks]).amin(0) for signs in _signs(distinct)]
    return (torch.cat(found).numpy().astype(np.int64) + lengths(distinct))[copy_of]


def nearest_rows(queries: Matrix, references: Matrix, k: int) -> Indices:
    """For each query, the positions of its k closest references. Among ties the earlier ones win."""
    distinct, copy_of = distinct_rows(queries)
    blocks = _blocks(binary(references))
    count = references.shape[0]
    found = []
    for signs in _signs(distinct):
        best = []
        for number, block in enumerate(blocks):
            distances = block @ signs
            # The position in the low digits breaks ties, and comes back out of the minimum.
            keys = distances.long().mul_(count).add_(torch.arange(len(distances))[:, None] + number * _REFERENCES)
            best.append(keys.amin(0, True) if k == 1 else keys.topk(min(k, len(keys)), 0, largest=False).values)
        found.append(torch.cat(best).topk(min(k, count), 0, largest=False).values.T % count)
    return torch.cat(found).numpy()[copy_of]


def distinct_rows(matrix: Matrix) -> tuple[Matrix, Indices]:
    """The distinct sets of codes, and which of them each row is."""
    _, first, copy_of = np.unique(record_keys(matrix), return_index=True, return_inverse=True)
    return binary(matrix[first]), copy_of


def _blocks(rows: Matrix) -> list[SparseRows]:
    return [SparseRows(rows[start : start + _REFERENCES]) for start in range(0, rows.shape[0], _REFERENCES)]


def _signs(rows: Matrix) -> Iterator[torch.Tensor]:
    for start in range(0, rows.shape[0], _QUERIES):
        yield (1 - 2 * floats(rows[start : start + _QUERIES].toarray())).T.contiguous()
