"""Contrast-limited adaptive histogram equalisation as an attack."""

import cv2
import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.genetic import tune
from bench.plugins.iqa.contracts import UNBOUNDED, Image


@declare(threat=UNBOUNDED)
def clahe(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator) -> Image:
    """CLAHE on each colour channel, with its grid and clip limit tuned genetically."""
    channels = cv2.split(image)

    def render(grid: int, clip_limit: float) -> Image:
        equaliser = cv2.createCLAHE(clip_limit, (grid, grid))
        return np.asarray(cv2.merge([equaliser.apply(channel) for channel in channels]))

    return tune(render, [(1, 100), (1e-5, 20.0)], oracle, rng)
