"""A defense gets a model's untrained `Recipe`, and returns a changed copy.

`keep_edges` cleans every graph that the model sees. A defense may also replace `loss`, `training_graph` or `network`.

bench run --suite interp-robustness --size smoke --only defense=template
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from bench.plugins.graph import Recipe


def template(recipe: Recipe, threshold: Annotated[float, (0, 1)] = 0.1) -> Recipe:
    """Drop edges whose ends have dissimilar features."""

    def keep(sources: csr_array, destinations: csr_array) -> np.ndarray:
        return normalize(sources).multiply(normalize(destinations)).sum(axis=1) >= threshold

    return replace(recipe, keep_edges=keep)
