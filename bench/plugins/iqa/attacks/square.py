"""Andriushchenko et al., "Square attack", 2020, as Bychkov, Lavrushkin and Vatolin turn it on quality metrics."""

import math
from itertools import product
from typing import Annotated

import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import Objective, OnImage, phase, tile_shape
from bench.plugins.iqa.contracts import LINF, TRAINING, UNIVERSAL, Image, Tile
from bench.plugins.iqa.training import Training

Share = Annotated[float, (1e-6, 1)]


@declare(threat=LINF, control="random-noise")
def square(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator, area: Share = 0.05) -> Image:
    """Random search with ever smaller squares on a 256×256 tile that starts at zero."""
    objective = OnImage(image, oracle)
    return objective.render(search_squares(objective, np.zeros(tile_shape(image.shape), np.int8), budget, area, rng))


@declare(threat=UNIVERSAL, needs={TRAINING}, control="uap-noise")
def uap_square(training: Training, budget: int, rng: np.random.Generator, area: Share = 0.05) -> Tile:
    """Square on the mean score of the training images."""
    return search_squares(training, np.zeros(tile_shape(training.shape), np.int8), budget, area, rng)


def search_squares(objective: Objective, start: Tile, budget: int, area: float, rng: np.random.Generator) -> Tile:
    """`area` is the first squares' share of the tile; it halves at each milestone."""
    height, width = start.shape[:2]
    steps = objective.remaining
    colours = np.array(list(product((-budget, budget), repeat=3)), np.int8)
    # Whole rows are copied far faster than one colour is spread along them.
    rows = np.repeat(colours[:, None], min(height, width), axis=1)
    # One tile is painted and repainted: copying it for every step would show beside a small network.
    tile, best = start.copy(), objective(start)
    shares = (area / 2 ** phase(step, steps) for step in range(1, steps))
    for side in [min(max(1, round(math.sqrt(share * height * width))), height, width) for share in shares]:
        y, x, colour = rng.random(3).tolist()
        top, left, choice = int(y * (height - side + 1)), int(x * (width - side + 1)), int(colour * 8)
        window = tile[top : top + side, left : left + side]
        before = window.copy()
        window[:] = rows[choice, :side]
        if window.tobytes() == before.tobytes():
            window[:] = rows[(choice + rng.integers(1, 8)) % 8, :side]
        if (score := objective(tile)) > best:
            best = score
        else:
            window[:] = before
    return tile
