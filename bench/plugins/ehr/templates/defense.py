"""A defense gets a `Microdata` table, whose cells are text, and returns the DataFrame to publish.

Keep each row's index, and write `*` to hide a cell. Return a `Release` to claim a guarantee, which is then verified.

bench run --suite anonymization --size smoke --only defense=template
"""

from typing import Annotated

import numpy as np
import pandas as pd

from bench.plugins.ehr import Microdata


def template(table: Microdata, rng: np.random.Generator, least: Annotated[int, (1, 1000)] = 50) -> pd.DataFrame:
    """Hide the values of quasi-identifiers that few people have."""
    frame = table.without_identifiers()
    for name in table.quasi:
        common = frame.groupby(name)[name].transform("size") >= least
        frame[name] = frame[name].where(common, "*")
    return frame
