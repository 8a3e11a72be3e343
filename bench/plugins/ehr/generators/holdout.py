"""The control that shows what a perfect generator would score."""

import numpy as np

from bench.core.declare import declare
from bench.plugins.ehr.contracts import Sampler, Training
from bench.plugins.ehr.generators.copy import copy


@declare(needs=["control rows"], gives=["real rows"])
def holdout(control: Training, rng: np.random.Generator) -> Sampler:
    """Control: real patients whom no generator saw. The ceiling for honest utility, and the floor for risk."""
    return copy(control, rng)
