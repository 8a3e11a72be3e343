"""The median filter."""

from typing import Annotated

import cv2
import numpy as np

from bench.plugins.iqa.contracts import Image


def median(image: Image, rng: np.random.Generator, radius: Annotated[int, (1, 50)] = 1) -> Image:
    """The median of the pixels within `radius`, for each channel."""
    return np.asarray(cv2.medianBlur(image, 2 * radius + 1))
