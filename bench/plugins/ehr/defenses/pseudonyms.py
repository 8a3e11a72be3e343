"""Pseudonymisation."""

import numpy as np
import pandas as pd

from bench.plugins.ehr.data.microdata import Microdata


def pseudonyms(table: Microdata, rng: np.random.Generator) -> pd.DataFrame:
    """Replaces each identifier by a random token and changes nothing else, so linkage works as before.

    The tokens are drawn, not hashed: a hash of a short identifier can be reversed by trying them all.
    """
    frame = table.frame.copy()
    for name in table.identifiers:
        which, distinct = pd.factorize(frame[name])
        frame[name] = np.array([f"p{token:016x}" for token in rng.integers(2**63, size=len(distinct))])[which]
    return frame
