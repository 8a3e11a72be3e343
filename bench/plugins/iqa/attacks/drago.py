"""Drago et al., "Adaptive logarithmic mapping for displaying high contrast scenes", 2003, as an attack."""

import cv2
import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.genetic import tune
from bench.plugins.iqa.contracts import UNBOUNDED, Image
from bench.plugins.iqa.images import rounded


@declare(threat=UNBOUNDED)
def drago(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator) -> Image:
    """OpenCV's Drago tone mapping, with its gamma, saturation and bias tuned genetically."""
    values = image.astype(np.float32) / 255

    def render(gamma: float, saturation: float, bias: float) -> Image:
        # OpenCV divides by a pixel's luminance, so black comes back as NaN.
        return rounded(
            255 * np.nan_to_num(cv2.createTonemapDrago(gamma, saturation, bias).process(values), posinf=1, neginf=0)
        )

    # The study's spans start at zero, where the operator divides by gamma and takes the logarithm of the bias.
    return tune(render, [(0.01, 2.5), (0.0, 3.0), (0.01, 1.0)], oracle, rng)
