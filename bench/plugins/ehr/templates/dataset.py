"""A data set returns a `Cohort` of patients x codes, or a `Microdata` table to anonymise, the same at every call.

Name the files that it reads in `@bench.declare(files=[...])`, so that cached results follow their content.

bench run --suite ehr-synthesis --size smoke --only dataset=template --only generator=copy,independent
"""

from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from bench.plugins.ehr import Cohort


def template(patients: Annotated[int, (10, 1_000_000)] = 1000) -> Cohort:
    """SIMULATED patients, of whom the frailer have more of every code."""
    rng = np.random.default_rng(0)
    codes = tuple(f"dx9:{number}" for number in range(401, 441))
    rates = rng.gamma(2, 0.5, (patients, 1)) * np.geomspace(0.5, 0.01, len(codes))
    return Cohort(csr_array(rng.poisson(rates)), codes)
