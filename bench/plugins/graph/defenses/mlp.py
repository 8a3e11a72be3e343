from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from bench.plugins.graph.graph import Flags
from bench.plugins.graph.training import Recipe


def mlp(recipe: Recipe) -> Recipe:
    """The control: drop every edge, which leaves a perceptron that no attack on the structure can touch."""
    return replace(recipe, keep_edges=_nothing)


def _nothing(sources: csr_array, destinations: csr_array) -> Flags:
    return np.zeros(sources.shape[0], bool)
