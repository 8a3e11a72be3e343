"""JPEG compression."""

from typing import Annotated

import numpy as np

from bench.plugins.iqa.contracts import Image
from bench.plugins.iqa.images import compressed


def jpeg(image: Image, rng: np.random.Generator, quality: Annotated[int, (1, 100)] = 50) -> Image:
    """A round trip through JPEG."""
    return compressed(image, quality)
