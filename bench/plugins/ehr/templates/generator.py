"""A generator learns from `train.rows`, a sparse matrix of patients x codes, and returns a sampler.

`sampler(n, rng)` gives n rows of whole numbers, dense or sparse, and only 0 and 1 if `train.encoding` is binary.

bench run --suite ehr-synthesis --size smoke --only generator=template
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from bench.plugins.ehr import Training


def template(train: Training, rng: np.random.Generator) -> Callable[[int, np.random.Generator], csr_array]:
    """Draw a real patient's number of codes, then that many codes by their frequency."""
    lengths, totals = train.rows.sum(axis=1), train.rows.sum(axis=0)

    def sample(n: int, rng: np.random.Generator) -> csr_array:
        patients = np.arange(n).repeat(rng.choice(lengths, n))
        codes = rng.choice(len(totals), len(patients), p=totals / totals.sum())
        counts = csr_array((np.ones(len(codes), int), (patients, codes)), shape=(n, len(totals)))
        return counts.minimum(1) if train.encoding == "binary" else counts

    return sample
