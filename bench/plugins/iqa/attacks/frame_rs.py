"""Croce et al., "Sparse-RS", 2022: a thin frame."""

import math

import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import ask, climb, corners
from bench.plugins.iqa.attacks.square import Share
from bench.plugins.iqa.contracts import BORDER, Image


@declare(threat=BORDER)
def frame_rs(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator, area: Share = 0.8) -> Image:
    """Random search over pure colours on the image's border."""
    border = np.ones(image.shape[:2], bool)
    border[budget:-budget, budget:-budget] = False
    rows, columns = np.nonzero(border)
    steps = oracle.remaining

    def propose(best: Image, step: int) -> Image:
        candidate, anchor = best.copy(), rng.integers(len(rows))
        top, left = rows[anchor], columns[anchor]
        if step >= 0.75 * steps:
            candidate[top, left, rng.integers(3)] ^= 255
            return candidate
        side = max(1, 3 * math.ceil(area * budget**2 * (0.5 - step / steps)))
        window = np.s_[top : top + side, left : left + side]
        while np.array_equal(candidate[window], best[window]):
            candidate[window][border[window]] = corners(1, rng)
        return candidate

    start = image.copy()
    start[border] = corners(len(rows), rng)
    return climb(start, propose, lambda candidate: ask(oracle, candidate), steps)
