"""A synthetic table from noisy histograms: PrivBayes (Zhang et al. 2014) with a fixed, naive Bayes network."""

from typing import Annotated

import numpy as np
import pandas as pd

from bench.core.errors import NotApplicable
from bench.plugins.ehr.compute.private_counts import private_counts
from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.microdata import Microdata


def dp_release(
    table: Microdata,
    rng: np.random.Generator,
    *,
    epsilon: Annotated[float, (0.001, 100)] = 1.0,
    delta: Annotated[float, (1e-15, 0.01)] = 1e-6,
) -> Release:
    """Draws new rows from (ε, δ)-private histograms of each column given the target.

    Neither the values that occur nor the number of rows is taken as public, so rare values disappear.
    """
    frame = table.without_identifiers()
    parent = frame[table.target] if table.target else pd.Series("", frame.index)
    others = [name for name in frame.columns if name != table.target]
    cells = pd.concat({name: frame.groupby([parent, frame[name]]).size().rename_axis([None, None]) for name in others})
    noisy = private_counts(cells, len(others), epsilon, delta, rng)
    parts = []
    for label, own in noisy.groupby(level=1):
        totals = own.groupby(level=0).sum()
        if len(totals) == len(others):
            # The threshold only removes mass, so the fullest histogram says most about the class's size.
            size = round(totals.max())
            drawn = {
                name: rng.choice(c.index.get_level_values(2), size, p=c / c.sum()) for name, c in own.groupby(level=0)
            }
            parts.append(pd.DataFrame(drawn | ({table.target: label} if table.target else {})))
    if not parts:
        raise NotApplicable(f"at epsilon {epsilon:g} some column has no value common enough to publish; band it")
    rows = pd.concat(parts, ignore_index=True)[frame.columns]
    return Release(rows, {"epsilon": epsilon, "delta": delta}, synthetic=True)
