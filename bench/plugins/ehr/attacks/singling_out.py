"""Singling out, after Anonymeter (Giomi et al. 2023). A predicate here is a whole row, not a random few cells."""

import numpy as np

from bench.core.declare import declare
from bench.plugins.ehr.data.cohort import Indices
from bench.plugins.ehr.data.published import Published


@declare(needs=["anonymised table"], gives=["singling-out"])
def singling_out(published: Published, count: int, rng: np.random.Generator) -> Indices:
    """Takes the rarest published combinations of quasi-identifiers and secret, hoping each fits just one person."""
    columns = list(filter(None, (*published.quasi, published.sensitive)))
    kinds = published.frame.groupby(columns, sort=False).ngroup().to_numpy()
    _, examples, sizes = np.unique(kinds, return_index=True, return_counts=True)
    return examples[np.lexsort((rng.random(len(sizes)), sizes))[:count]]
