"""The baseline."""

import numpy as np
import pandas as pd

from bench.plugins.ehr.data.microdata import Microdata


def none(table: Microdata, rng: np.random.Generator) -> pd.DataFrame:
    """Control: the table as it is."""
    return table.frame
