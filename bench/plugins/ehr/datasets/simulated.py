"""A cohort that needs no download."""

from typing import Annotated

import numpy as np
import pandas as pd
from scipy import sparse

from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.microdata import Microdata

_CONDITIONS = 12
_CODES_PER_CONDITION = 7


def simulated(*, patients: Annotated[int, (10, 10_000_000)] = 5000, codes: Annotated[int, (20, 999)] = 120) -> Cohort:
    """SIMULATED patients, for trying things out: no real person is in it, and its codes mean nothing.

    Each has some of twelve hidden conditions, more of them with age. A condition brings codes of its
    own, on top of background codes whose frequencies fall off as real ones do.
    """
    rng = np.random.default_rng(0)
    age, female = rng.integers(18, 90, patients), rng.random(patients) < 0.5
    chance = np.geomspace(0.3, 0.03, _CONDITIONS) * (age[:, None] / 55) * np.where(female[:, None], [1.4, 0.6] * 6, 1)
    ill = rng.random(chance.shape) < chance
    signs = np.array([rng.choice(codes, _CODES_PER_CONDITION, replace=False) for _ in range(_CONDITIONS)])
    patient, condition = np.nonzero(ill)
    shown = rng.poisson(np.linspace(1.3, 0.3, _CODES_PER_CONDITION), (len(patient), _CODES_PER_CONDITION))
    counts = sparse.coo_array(
        (shown.ravel(), (patient.repeat(_CODES_PER_CONDITION), signs[condition].ravel())), shape=(patients, codes)
    )
    rows = np.arange(patients).repeat(1 + rng.poisson(3, patients))
    frequency = 1 / np.arange(4, codes + 4)
    background = rng.choice(codes, len(rows), p=frequency / frequency.sum())
    counts = counts + sparse.coo_array((np.ones(len(rows), int), (rows, background)), shape=counts.shape)
    people = pd.DataFrame(
        {
            "record": np.arange(patients),
            "age": age,
            "sex": np.where(female, "female", "male"),
            "district": rng.choice(list("ABCDEFGHIJKL"), patients),
            "days": rng.geometric(1 / (2 + ill.sum(axis=1))).clip(max=21),
            "condition": np.array(list("abcdefghijkl"))[(ill + rng.random(ill.shape)).argmax(axis=1)],
            "readmitted": np.where(rng.random(patients) < (ill.sum(axis=1) / 6 + (age / 90) ** 4 / 2), "yes", "no"),
        }
    ).astype(str)
    table = Microdata(people, ("age", "sex", "district", "days"), "condition", "readmitted", ("record",))
    labels = tuple(f"dx9:{number:03}" for number in range(1, codes + 1))
    return Cohort(counts, labels, notes={"origin": "simulated: no real patient is in it"}, table=table)
