"""LeFevre, DeWitt and Ramakrishnan, "Mondrian Multidimensional K-Anonymity" (2006)."""

from typing import Annotated

import numpy as np

from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.microdata import Microdata
from bench.plugins.ehr.defenses.partition import generalised, partition


def mondrian(table: Microdata, rng: np.random.Generator, *, k: Annotated[int, (1, 1e9)] = 10) -> Release:
    """k-anonymity by local generalisation: each group of k or more rows shows only its own ranges and sets."""
    return Release(generalised(table, partition(table, k)), {"k": k})
