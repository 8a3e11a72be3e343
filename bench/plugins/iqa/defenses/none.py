"""The baseline."""

import numpy as np

from bench.plugins.iqa.contracts import Image


def none(image: Image, rng: np.random.Generator) -> Image:
    """No defense."""
    return image
