"""The control that shows what a total leak scores."""

import numpy as np

from bench.core.declare import declare
from bench.plugins.ehr.contracts import Sampler, Training


@declare(gives=["real rows"])
def copy(train: Training, rng: np.random.Generator) -> Sampler:
    """Control: the training patients themselves, shuffled. Perfect utility, and the worst leak."""
    return lambda n, rng: train.rows[np.resize(rng.permutation(train.rows.shape[0]), n)]
