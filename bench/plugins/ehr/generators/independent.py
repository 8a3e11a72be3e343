"""The control that keeps every column's distribution and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from bench.plugins.ehr.contracts import Training
from bench.plugins.ehr.data.cohort import Matrix


@dataclass(frozen=True)
class IndependentSampler:
    """Column j's non-zero cells among `patients` rows are `values[starts[j]:starts[j + 1]]`, sorted."""

    arrays: Mapping[str, Any]
    facts: Mapping[str, float] = field(default_factory=dict)

    def __call__(self, n: int, rng: np.random.Generator) -> Matrix:
        seen = [self.arrays["values"][low:high] for low, high in pairwise(self.arrays["starts"])]
        sizes = [rng.binomial(n, len(values) / self.arrays["patients"]) for values in seen]
        rows = np.concatenate([rng.choice(n, size, replace=False) for size in sizes])
        cells = np.concatenate([rng.choice(values, size) for values, size in zip(seen, sizes, strict=True)])
        return sparse.csc_array((cells, rows, np.cumsum([0, *sizes])), shape=(n, len(seen))).tocsr()


def independent(train: Training, rng: np.random.Generator) -> IndependentSampler:
    """Control: each code is drawn on its own, so the frequencies are right and every association is lost."""
    columns = train.rows.tocsc()
    values = np.concatenate([np.sort(columns.data[low:high]) for low, high in pairwise(columns.indptr)])
    return IndependentSampler({"values": values, "starts": columns.indptr, "patients": np.array(columns.shape[0])})
