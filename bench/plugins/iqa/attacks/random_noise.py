"""The controls: what the budget gains with no knowledge of the metric."""

import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import TILE_SIDE, signs
from bench.plugins.iqa.contracts import LINF, TRAINING, UNIVERSAL, Image, Tile
from bench.plugins.iqa.perturbation import perturbed
from bench.plugins.iqa.training import Training


@declare(threat=LINF)
def random_noise(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator) -> Image:
    """The control: every value moves up or down by the whole budget at random, with no query."""
    return perturbed(image, signs(image.shape, budget, rng))


@declare(threat=UNIVERSAL, needs={TRAINING})
def uap_noise(training: Training, budget: int, rng: np.random.Generator) -> Tile:
    """The control among universal perturbations: one tile of random signs, not trained."""
    return signs((TILE_SIDE, TILE_SIDE, 3), budget, rng)
