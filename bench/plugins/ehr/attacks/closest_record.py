"""Distance to the closest record, against a holdout (Platzer and Reutterer 2021)."""

import numpy as np

from bench.core.declare import declare
from bench.plugins.ehr.compute.nearest import nearest_distances
from bench.plugins.ehr.data.cohort import Indices, Matrix


@declare(needs=["synthetic patients"], gives=["proximity"])
def closest_record(synthetic: Matrix, records: Matrix, rng: np.random.Generator) -> Indices:
    """Counts the codes in which each synthetic patient differs from the closest real one."""
    return nearest_distances(synthetic, records)
