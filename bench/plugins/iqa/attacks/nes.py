"""Natural evolution strategies, after Ilyas et al., "Black-box adversarial attacks with limited queries", 2018.

The study probes at a quarter of an 8-bit level, which rounding would erase. Here a probe is a real
image inside the budget, and `sigma` is in levels.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from bench.core.declare import declare
from bench.core.errors import NotApplicable
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import OnImage
from bench.plugins.iqa.contracts import LINF, TRAINING, UNIVERSAL, Floats, Image, Tile
from bench.plugins.iqa.training import Training

Positive = Annotated[float, (1e-6, 1e3)]
Count = Annotated[int, (1, 10_000)]
_SHAPE = (32, 32, 3)


@declare(threat=LINF, control="random-noise")
def nes(
    image: Image,
    oracle: Oracle[Image],
    budget: int,
    rng: np.random.Generator,
    pairs: Count = 20,
    sigma: Positive = 1.0,
    step: Positive = 0.1,
) -> Image:
    """Gradient steps on a 32×32 tile, each estimated from 20 opposite pairs of Gaussian probes."""
    _check_limit(oracle.remaining, pairs)
    objective = OnImage(image, oracle)
    tile: Floats = np.zeros(_SHAPE)
    while oracle.remaining >= 2 * pairs:
        tile = _ascend(tile, objective.many, budget, pairs, sigma, step, rng)
    return objective.render(_finished(tile, budget))


@declare(threat=UNIVERSAL, needs={TRAINING}, control="uap-noise")
def uap_nes(
    training: Training,
    budget: int,
    rng: np.random.Generator,
    pairs: Count = 20,
    sigma: Positive = 1.0,
    step: Positive = 0.01,
    batch: Count = 1,
) -> Tile:
    """NES with one step for each mini-batch of the training images."""
    _check_limit(training.remaining, pairs)
    tile: Floats = np.zeros(_SHAPE)
    while training.remaining >= 2 * pairs:
        order = rng.permutation(training.count).tolist()
        for start in range(0, training.count, batch):
            tile = _ascend(
                tile, partial(training.many, images=order[start : start + batch]), budget, pairs, sigma, step, rng
            )
    return _finished(tile, budget)


def _check_limit(limit: int, pairs: int) -> None:
    if limit < 2 * pairs:
        raise NotApplicable(f"one step takes {2 * pairs} queries; raise the limit")


def _finished(tile: Floats, budget: int) -> Tile:
    """Steps that were all lost to rounding would pass for a robust metric."""
    levels = _in_levels(tile, budget)
    if tile.any() and not levels.any():
        raise NotApplicable("its steps do not reach one 8-bit level; raise the limit, or its `step`")
    return levels


def _ascend(
    tile: Floats,
    scores: Callable[[list[Tile]], list[float]],
    budget: int,
    pairs: int,
    sigma: float,
    step: float,
    rng: np.random.Generator,
) -> Floats:
    """`step` is the Euclidean length of the move, for values in 0–1."""
    probes = rng.standard_normal((pairs, *_SHAPE))
    found = scores([_in_levels(tile + side * u, budget) for u in probes for side in (sigma, -sigma)])
    slopes = [up - down for up, down in zip(found[::2], found[1::2], strict=True)]
    gradient = np.tensordot(np.nan_to_num(slopes, posinf=0, neginf=0), probes, 1)
    length = np.linalg.norm(gradient)
    return np.clip(tile + 255 * step * gradient / length, -budget, budget) if length else tile


def _in_levels(tile: Floats, budget: int) -> Tile:
    return np.rint(tile).clip(-budget, budget).astype(np.int8)
