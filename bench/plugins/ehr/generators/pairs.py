"""The last stage of `next-code`: direct weights between codes.

A network small enough not to memorise blurs the tight links between rare codes, such as a poisoning
and its cause. A logistic regression on top of its logits restores those that enough patients share, and its
intercepts put each code's frequency right.
"""

import numpy as np
import torch

from bench.plugins.ehr.compute.logistic import BLOCK, Regressions
from bench.plugins.ehr.data.cohort import Floats, Indices, Matrix, binary, lengths
from bench.plugins.ehr.generators.sequence_model import Network, steps_of

_MAX_STEPS = 1_500_000
"""Bounds the memory: a larger cohort is sampled."""
_PATIENTS_AT_ONCE = 256
_PENALTY = 0.3


@torch.no_grad()
def fit_pairs(
    network: Network, rows: Matrix, strata: Indices, least_patients: int, share: float, rng: np.random.Generator
) -> Floats:
    """What holding code i adds to the logit of a later code j. The network's biases are corrected in place."""
    chosen = rng.permutation(rows.shape[0])
    chosen = chosen[(lengths(rows)[chosen] + 1).cumsum() <= _MAX_STEPS]
    rows, strata = rows[chosen], strata[chosen]
    patients, codes = rows.shape
    steps = steps_of(rows, strata)
    patient = steps.patient
    state = torch.empty(len(patient), network.hazard.in_features)
    for start in range(0, patients, _PATIENTS_AT_ONCE):
        part = slice(start, start + _PATIENTS_AT_ONCE)
        first, found = rows.indptr[start] + start, network.states(steps_of(rows[part], strata[part]))
        state[first : first + len(found)] = found
    regressions = Regressions(binary(rows), _PENALTY)
    # What the weights tell of one patient grows with their number for each patient.
    together = regressions.observed[:-1].triu(1)
    commonest = together[together >= least_patients].sort(descending=True).values
    most = int(share * patients)
    support = float(commonest[most]) + 1 if len(commonest) > most else least_patients
    pairs = torch.zeros(codes, codes)
    for targets in torch.arange(codes).split(BLOCK):
        low, high = int(targets[0]), int(targets[-1]) + 1
        span = steps.spanning(low, high)
        logits = torch.addmm(network.hazard.bias[low:high], state[span.steps], network.hazard.weight[low:high].T)
        offsets = torch.zeros(patients, high - low).index_add_(0, patient[span.steps], logits.mul_(span.is_open))
        observed = regressions.observed[:, targets]
        expected = regressions.expected(torch.zeros_like(observed), offsets)
        free = (observed.maximum(expected) >= support) & (torch.arange(codes + 1)[:, None] < targets)
        free[-1] = (observed[-1] >= least_patients) & (observed[-1] < patients)
        weights = regressions.solve(targets, free, torch.zeros(len(targets)), offsets)
        pairs[:, targets] = weights[:-1]
        network.hazard.bias[low:high] += weights[-1]
    return pairs.numpy()
