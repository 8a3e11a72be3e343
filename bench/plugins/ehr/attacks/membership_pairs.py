"""Membership inference by over-represented codes and pairs, after Homer et al. (2008)."""

import numpy as np

from bench.core.declare import declare
from bench.plugins.ehr.data.cohort import Floats, Matrix, binary, lengths

_TARGETS_AT_ONCE = 2048


@declare(needs=["synthetic patients"], gives=["membership"])
def membership_pairs(synthetic: Matrix, targets: Matrix, rng: np.random.Generator) -> Floats:
    """Suspects a patient whose codes and pairs of codes are commoner in the release than among the other targets.

    An attacker with a larger reference population than the targets would do better.
    """
    made, real = (binary(rows).astype(np.float32) for rows in (synthetic, targets))
    released, others = made.shape[0], max(real.shape[0] - 1, 1)
    floor = 1 / min(released, others)
    # A target's own record is left out of the reference.
    reference = ((real.T @ real).toarray() - 1).clip(min=0) / others
    evidence = np.log(((made.T @ made).toarray() / released + floor) / (reference + floor))
    parts = [real[start : start + _TARGETS_AT_ONCE] for start in range(0, real.shape[0], _TARGETS_AT_ONCE)]
    return np.concatenate([part.multiply(part @ evidence).sum(axis=1) for part in parts]) / lengths(real).clip(min=1)
