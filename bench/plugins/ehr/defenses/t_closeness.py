"""Li, Li and Venkatasubramanian, "t-Closeness" (2007), reached by Mondrian's cuts."""

from typing import Annotated

import numpy as np

from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.cohort import Indices
from bench.plugins.ehr.data.microdata import Microdata
from bench.plugins.ehr.defenses.partition import generalised, partition


def t_closeness(
    table: Microdata, rng: np.random.Generator, *, t: Annotated[float, (0, 1)] = 0.3, k: Annotated[int, (1, 1e9)] = 10
) -> Release:
    """t-closeness: every group's secrets are distributed within earth mover's distance t of the table's.

    The ground distance is the paper's ordered one for numbers, and its equal one for categories.
    """
    secret = table.secret()
    overall = np.bincount(secret.of_row) / len(table)
    ordered = secret.numbers is not None and np.isfinite(secret.numbers).all() and len(secret) > 1

    def close(rows: Indices) -> bool:
        gaps = np.bincount(secret.of_row[rows], minlength=len(secret)) / len(rows) - overall
        return bool((np.abs(gaps.cumsum()).sum() / (len(secret) - 1) if ordered else np.abs(gaps).sum() / 2) <= t)

    return Release(generalised(table, partition(table, k, close)), {"k": k, "t": t})
