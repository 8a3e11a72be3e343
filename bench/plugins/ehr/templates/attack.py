"""An attack declares its goal under `gives`, which fixes its call. `bench.plugins.ehr.contracts` lists the goals.

For membership it gets the synthetic patients and the targets, both sparse matrices of patients x codes, and returns a
score for each target: higher for one that it takes to be a training patient.

bench run --suite ehr-synthesis --size smoke --only attack=template --only generator=copy,independent
"""

import numpy as np
from scipy.sparse import csr_array

import bench


@bench.declare(needs=["synthetic patients"], gives=["membership"])
def template(synthetic: csr_array, targets: csr_array, rng: np.random.Generator) -> np.ndarray:
    """Suspect a patient whose exact set of codes is among the synthetic ones."""
    released = set(_code_sets(synthetic))
    return np.array([codes in released for codes in _code_sets(targets)], float)


def _code_sets(rows: csr_array) -> list[frozenset[int]]:
    return [frozenset(codes) for codes in rows.tolil().rows]
