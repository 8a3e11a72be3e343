"""Ran et al., "Black-box adversarial attacks against image quality assessment models", 2024.

The paper pushes a good image's score down and a poor one's up, through a logistic map. Here the
search always goes up, like every other attack's, which makes that monotone map redundant.
"""

import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import OnImage, signs, tile_shape
from bench.plugins.iqa.attacks.square import Share, search_squares
from bench.plugins.iqa.contracts import LINF, TRAINING, UNIVERSAL, Image, Tile
from bench.plugins.iqa.training import Training


@declare(threat=LINF, control="random-noise")
def ran(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator, area: Share = 0.05) -> Image:
    """Square on the whole image, from vertical stripes, always raising the score."""
    objective = OnImage(image, oracle)
    return objective.render(search_squares(objective, _stripes(image.shape, budget, rng), budget, area, rng))


@declare(threat=UNIVERSAL, needs={TRAINING}, control="uap-noise")
def uap_ran(training: Training, budget: int, rng: np.random.Generator, area: Share = 0.05) -> Tile:
    """Square from vertical stripes, on the mean score of the training images."""
    return search_squares(training, _stripes(tile_shape(training.shape), budget, rng), budget, area, rng)


def _stripes(shape: tuple[int, ...], budget: int, rng: np.random.Generator) -> Tile:
    return np.repeat(signs((1, *shape[1:]), budget, rng), shape[0], axis=0)
