"""Xiao and Tao, "Anatomy" (2006), as one table: a bucket's secrets are shuffled among its rows."""

from typing import Annotated

import numpy as np

from bench.core.errors import NotApplicable
from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.microdata import Microdata


def bucketization(table: Microdata, rng: np.random.Generator, *, diversity: Annotated[int, (1, 1e6)] = 5) -> Release:
    """Keeps the quasi-identifiers exact, and says only that a person's secret is one of `diversity` in a bucket.

    Rows sorted by secret are dealt out to the buckets in turn. That gives the paper's guarantee without
    its heap: no bucket gets a secret twice.
    """
    secret = table.secret()
    buckets = len(table) // diversity
    if np.bincount(secret.of_row).max() > buckets:
        raise NotApplicable(f"over one row in {diversity} has the same {table.sensitive}; lower diversity")
    dealt = np.lexsort((rng.random(len(table)), rng.permutation(len(secret))[secret.of_row]))
    bucket = rng.permutation(buckets)[np.argsort(dealt) % buckets]
    shuffled = np.empty(len(table), int)
    shuffled[np.argsort(bucket, kind="stable")] = np.lexsort((rng.random(len(table)), bucket))
    frame = table.without_identifiers()
    frame[table.sensitive] = frame[table.sensitive].to_numpy()[shuffled]
    name = "bucket"
    while name in frame.columns:
        name += "_"
    return Release(frame.assign(**{name: bucket.astype(str)}), {"l": diversity}, bucket=name)
