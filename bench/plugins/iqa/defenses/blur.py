"""Gaussian blur."""

from typing import Annotated

import cv2
import numpy as np

from bench.plugins.iqa.contracts import Image


def blur(image: Image, rng: np.random.Generator, radius: Annotated[int, (1, 50)] = 1) -> Image:
    """A Gaussian blur over n×n pixels, where n = 2 × radius + 1, with a deviation of 0.15 n + 0.35."""
    side = 2 * radius + 1
    return np.asarray(cv2.GaussianBlur(image, (side, side), 0.15 * side + 0.35))
