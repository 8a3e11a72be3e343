"""Record linkage (Sweeney 2002), by distance so that it also works on perturbed tables."""

import numpy as np
import pandas as pd

from bench.core.declare import declare
from bench.plugins.ehr.data.cohort import Indices
from bench.plugins.ehr.data.published import Published


@declare(needs=["anonymised table"], gives=["linkage"])
def linkage(published: Published, people: pd.DataFrame, rng: np.random.Generator) -> Indices:
    """Knows a person's quasi-identifiers and that they are in the table, and picks one of the closest rows."""
    sizes = np.bincount(published.class_of_row)
    rows, starts = np.argsort(published.class_of_row, kind="stable"), sizes.cumsum() - sizes
    picks = []
    for closest in published.closest_classes(people):
        for classes in np.split(closest.indices, closest.indptr[1:-1]):
            chosen = rng.choice(classes, p=sizes[classes] / sizes[classes].sum())
            picks.append(rows[starts[chosen] + rng.integers(sizes[chosen])])
    return np.array(picks)
