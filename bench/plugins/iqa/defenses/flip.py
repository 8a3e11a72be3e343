"""Flipping."""

import cv2
import numpy as np

from bench.core.declare import declare
from bench.plugins.iqa.contracts import GEOMETRY, Image


@declare(gives={GEOMETRY})
def flip(image: Image, rng: np.random.Generator) -> Image:
    """Flips both axes, of a reference too."""
    return np.asarray(cv2.flip(image, -1))
