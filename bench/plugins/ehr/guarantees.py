"""Measures k, ℓ and t on a published table. It shares no code with the defenses whose claims it checks."""

import numpy as np
import pandas as pd

from bench.core.errors import ContractError
from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.microdata import Microdata

_SLACK = 1e-9


def achieved(release: Release, table: Microdata) -> dict[str, float]:
    """`k`, and with a sensitive column `l` (by entropy) and `t` (earth mover's), each for the worst group.

    k always counts equal quasi-identifiers; ℓ and t count buckets where the release has them.
    """
    frame = release.frame.reset_index(drop=True)
    found = {"k": float(frame.groupby(list(table.quasi)).size().min())}
    if not table.sensitive:
        return found
    group = frame.groupby(release.bucket or list(table.quasi)).ngroup()
    secret = frame[table.sensitive]
    shares = secret.groupby(group).value_counts(normalize=True)
    overall = secret.value_counts(normalize=True)
    found["l"] = float(np.exp((-shares * np.log(shares)).groupby(level=0).sum().min()))
    numbers = pd.to_numeric(overall.index.to_series(), errors="coerce")
    if np.isfinite(numbers).all() and len(numbers) > 1:
        order = numbers.sort_index().sort_values(kind="stable").index
        gaps = (shares.unstack(fill_value=0)[order] - overall[order]).cumsum(axis=1)
        found["t"] = float(gaps.abs().sum(axis=1).max() / (len(order) - 1))
    else:
        excess = shares - overall[shares.index.get_level_values(1)].to_numpy()
        found["t"] = float(excess.clip(lower=0).groupby(level=0).sum().max())
    return found


def verify(release: Release, table: Microdata) -> None:
    """Raise unless the table keeps what its defense claims. ε is a property of the method and cannot be seen here."""
    if not release.guarantees.keys() & {"k", "l", "t"}:
        return
    found = achieved(release, table)
    for name, sign in {"k": 1, "l": 1, "t": -1}.items():
        claimed = release.guarantees.get(name)
        if claimed is not None and not sign * (found.get(name, np.nan) - claimed) >= -_SLACK:
            raise ContractError(f"it claims {name} = {claimed:g}, but its table has {found.get(name, np.nan):.4g}")
