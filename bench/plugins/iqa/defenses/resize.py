"""Resizing."""

from typing import Annotated

import cv2
import numpy as np

from bench.plugins.iqa.contracts import Image


def resize(image: Image, rng: np.random.Generator, factor: Annotated[float, (0.01, 1)] = 0.5) -> Image:
    """Shrinks the image and enlarges it again bilinearly, so that every metric still accepts its size."""
    size = image.shape[1::-1]
    small = cv2.resize(image, [max(1, round(length * factor)) for length in size], interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(small, size, interpolation=cv2.INTER_LINEAR))
