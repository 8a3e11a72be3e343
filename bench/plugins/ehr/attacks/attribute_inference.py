"""The homogeneity attack (Machanavajjhala et al. 2007), as a vote."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bench.core.declare import declare
from bench.plugins.ehr.data.cohort import Indices, Matrix
from bench.plugins.ehr.data.published import Published


@declare(needs=["anonymised table"], gives=["inference"])
def attribute_inference(published: Published, people: pd.DataFrame, rng: np.random.Generator) -> NDArray[Any]:
    """Guesses the commonest secret among the rows closest to a person, or among those rows' buckets."""
    secret = published.columns[published.sensitive]
    of_row = sparse.csr_array(secret.spread)[secret.label_of_row]
    overall = of_row.mean(axis=0)
    if published.bucket:
        buckets = _membership(pd.factorize(published.frame[published.bucket])[0])
        of_row = buckets.T @ (sparse.diags_array(1 / buckets.sum(axis=1)) @ buckets @ of_row)
    of_class = _membership(published.class_of_row) @ of_row
    # Ties go to the secret that is commonest in the whole table.
    guesses = [
        ((closest @ of_class).toarray() + 1e-3 * overall).argmax(1) for closest in published.closest_classes(people)
    ]
    return np.array(secret.values.names, object)[np.concatenate(guesses)]


def _membership(group_of_row: Indices) -> Matrix:
    return sparse.csr_array((np.ones(len(group_of_row)), (group_of_row, np.arange(len(group_of_row)))))
