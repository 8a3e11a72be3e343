"""Croce et al., "Sparse-RS", 2022: one small patch."""

import math

import numpy as np
from numpy.typing import NDArray

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import ask, climb, corners, phase
from bench.plugins.iqa.attacks.square import Share
from bench.plugins.iqa.contracts import PATCH, Image

_Placed = tuple[NDArray[np.int64], Image]


@declare(threat=PATCH)
def patch_rs(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator, area: Share = 0.8) -> Image:
    """Random search over a small patch's pattern and, every fourth step, its place."""
    size, steps = min(budget, *image.shape[:2]), oracle.remaining
    room = np.array(image.shape[:2]) - size
    sides = [max(1, int(size * math.sqrt(area / 2 ** phase(step, steps)))) for step in range(steps)]
    single_channel_from = (steps + sum(side > 1 for side in sides)) / 2

    def paint(patch: Image, side: int) -> None:
        top, left = rng.integers(0, size - side + 1, 2)
        patch[top : top + side, left : left + side] = corners(1, rng)

    def propose(placed: _Placed, step: int) -> _Placed:
        place, patch = placed[0], placed[1].copy()
        if step % 4 == 0:
            reach = max(1, int(0.75 * image.shape[0] * (1 - step / steps)))
            return np.clip(place + rng.integers(-reach, reach + 1, 2), 0, room), patch
        if step >= single_channel_from:
            patch.flat[rng.integers(patch.size)] ^= 255
        while np.array_equal(patch, placed[1]):
            paint(patch, sides[step])
        return place, patch

    def render(placed: _Placed) -> Image:
        (top, left), patch = placed
        result = image.copy()
        result[top : top + size, left : left + size] = patch
        return result

    first = np.zeros((size, size, 3), np.uint8)
    for side in rng.integers(1, min(3, size) + 1, 1000):
        paint(first, side)
    return render(climb((rng.integers(0, room + 1), first), propose, lambda placed: ask(oracle, render(placed)), steps))
