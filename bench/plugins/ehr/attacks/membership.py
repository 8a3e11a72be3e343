"""Membership inference by distance, as in GAN-Leaks (Chen et al. 2020)."""

import numpy as np

from bench.core.declare import declare
from bench.plugins.ehr.compute.nearest import nearest_distances
from bench.plugins.ehr.data.cohort import Indices, Matrix


@declare(needs=["synthetic patients"], gives=["membership"])
def membership(synthetic: Matrix, targets: Matrix, rng: np.random.Generator) -> Indices:
    """Suspects a patient the more, the fewer codes set them apart from the closest synthetic patient."""
    return -nearest_distances(targets, synthetic)
