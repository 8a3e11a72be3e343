"""Attribute disclosure (Choi et al. 2017).

Their attacker knows a few hundred columns at most. On sparse records these are nearly all empty, so
here the setting `known_share` gives the attacker half of the columns.
"""

from typing import Annotated

import numpy as np

from bench.core.declare import declare
from bench.plugins.ehr.compute.nearest import nearest_rows
from bench.plugins.ehr.data.cohort import Indices, Matrix, binary


@declare(needs=["synthetic patients"], gives=["attributes"])
def attribute_disclosure(
    synthetic: Matrix,
    known: Matrix,
    columns: Indices,
    rng: np.random.Generator,
    *,
    neighbours: Annotated[int, (1, 1000)] = 1,
) -> Matrix:
    """Fills in a patient's unknown codes by the majority of the synthetic patients closest on the known ones."""
    rows = binary(synthetic[rng.permutation(synthetic.shape[0])])
    closest = nearest_rows(known, rows[:, columns], neighbours).T
    return sum(rows[positions] for positions in closest) > len(closest) / 2
