"""Wu et al., Adversarial Examples on Graph Data (IJCAI 2019)."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from bench.plugins.graph.graph import Flags
from bench.plugins.graph.training import Recipe


def jaccard(recipe: Recipe, *, threshold: Annotated[float, (0, 1)] = 0.35) -> Recipe:
    """Drop edges whose ends share few non-zero features, at the study's threshold."""
    return replace(recipe, keep_edges=partial(_similar, threshold=threshold))


def jaccard_light(recipe: Recipe, *, threshold: Annotated[float, (0, 1)] = 0.01) -> Recipe:
    """Drop edges whose ends share next to no non-zero feature."""
    return jaccard(recipe, threshold=threshold)


def _similar(sources: csr_array, destinations: csr_array, threshold: float) -> Flags:
    shared = np.diff(sources.astype(bool).multiply(destinations.astype(bool)).indptr)
    either = np.diff(sources.indptr) + np.diff(destinations.indptr) - shared
    return shared / np.maximum(either, 1) >= threshold
