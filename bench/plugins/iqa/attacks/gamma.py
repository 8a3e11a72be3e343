"""Gamma correction as an attack, alone and with sharpening."""

import cv2
import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.genetic import tune
from bench.plugins.iqa.contracts import UNBOUNDED, Image
from bench.plugins.iqa.images import rounded


@declare(threat=UNBOUNDED)
def gamma(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator) -> Image:
    """A brightening gamma, tuned genetically."""
    return tune(lambda percent: _corrected(image, percent), [(1, 100)], oracle, rng)


@declare(threat=UNBOUNDED)
def gamma_unsharp(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator) -> Image:
    """Gamma and then a wide unsharp mask, tuned genetically."""

    def render(percent: int, deviation: int, amount: float) -> Image:
        corrected = _corrected(image, percent)
        blurred = cv2.GaussianBlur(corrected, (17, 17), deviation)
        return np.asarray(cv2.addWeighted(corrected, 1 + amount, blurred, -amount, 0))

    return tune(render, [(30, 120), (30, 120), (0.0, 2.0)], oracle, rng)


def _corrected(image: Image, percent: int) -> Image:
    return np.asarray(cv2.LUT(image, rounded(255 * np.linspace(0, 1, 256) ** (percent / 100))))
