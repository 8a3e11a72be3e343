"""A differentially private histogram whose keys are not public."""

import math

import numpy as np
import pandas as pd


def private_counts(
    counts: "pd.Series[int]", keys_per_person: int, epsilon: float, delta: float, rng: np.random.Generator
) -> "pd.Series[float]":
    """(ε, δ)-private for adding or removing a person who adds 1 to at most `keys_per_person` keys.

    Laplace noise hides the counts. The threshold hides which keys exist: one that a single person
    holds passes it with probability δ / keys_per_person (Korolova et al. 2009).
    """
    scale = keys_per_person / epsilon
    # Sorted, so that the order of the keys says nothing about the rows.
    present = counts[counts > 0].sort_index()
    noisy = present + rng.laplace(0, scale, len(present))
    return noisy[noisy > 1 + scale * math.log(keys_per_person / (2 * delta))]
