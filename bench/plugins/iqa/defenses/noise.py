"""Random noise."""

from typing import Annotated

import numpy as np

from bench.plugins.iqa.contracts import Image
from bench.plugins.iqa.images import rounded


def noise(image: Image, rng: np.random.Generator, deviation: Annotated[float, (0, 1)] = 0.01) -> Image:
    """Adds Gaussian noise, drawn afresh for every query and for the verdict."""
    return rounded(image + 255 * deviation * rng.standard_normal(image.shape, np.float32))
