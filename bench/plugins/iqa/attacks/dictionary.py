"""This project's own attack.

A quality metric pools local evidence over the whole image. A square changes a few percent of that
evidence for one query, but a filter or a repeated texture changes all of it. So the search runs
over a dictionary of such image-wide directions, and learns which families of them the metric heeds.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import OnImage
from bench.plugins.iqa.contracts import LINF, Floats, Image, Tile
from bench.plugins.iqa.images import as_image, grey
from bench.plugins.iqa.perturbation import perturbed, tiled

_Direction = Callable[[], Tile]
# A direction is stored in 8 bits, with a root mean square of this many steps.
_UNIT = 32
# The side of a repeated texture, and whether it is in colour or grey.
_TEXTURES = ((2, 3), (4, 3), (4, 1), (8, 3), (16, 1), (32, 3))


@declare(threat=LINF, control="random-noise")
def dictionary(
    image: Image,
    oracle: Oracle[Image],
    budget: int,
    rng: np.random.Generator,
    step: Annotated[float, (0.01, 10)] = 0.5,
    memory: Annotated[float, (0, 1)] = 0.7,
) -> Image:
    """Ours: line searches along filter responses and repeated textures, favouring the families that pay.

    Args:
        step: The first move's root mean square, as a share of the budget.
        memory: How slowly a family's past gains are forgotten.
    """
    objective = OnImage(image, oracle)
    families = _families(image, rng)
    lengths, payoffs = np.full(len(families), step), np.zeros(len(families))
    best: Tile = np.zeros(image.shape, np.int8)
    best_score = objective(best)
    turn = 0
    while oracle.remaining:
        family = turn if turn < len(families) else _choose(payoffs, rng)
        turn += 1
        direction, length = families[family](), lengths[family] * budget / _UNIT
        start, spent = best_score, 0
        while oracle.remaining:
            moved = np.asarray(cv2.addWeighted(best, 1, direction, length, 0), np.int8)
            candidate = moved.clip(-budget, budget)
            spent += 1
            if (score := objective(candidate)) > best_score:
                best, best_score, length = candidate, score, 1.5 * length
            elif spent == 1:
                length = -length
            else:
                break
        lengths[family] = np.clip(lengths[family] * (1.2 if best_score > start else 0.7), 1 / budget, 2)
        payoff = (best_score - start) / spent if np.isfinite(start) else 0
        payoffs[family] = memory * payoffs[family] + (1 - memory) * payoff
    return perturbed(image, best)


def _choose(payoffs: Floats, rng: np.random.Generator) -> int:
    """In proportion to recent gain per query, with a floor so that no family is given up."""
    weights = payoffs + 0.3 * payoffs.mean() + 1e-12
    return int(rng.choice(len(weights), p=weights / weights.sum()))


def _families(image: Image, rng: np.random.Generator) -> list[_Direction]:
    """Each draws one direction when it is called."""
    responses = _responses(image)

    def kernel() -> Tile:
        taps = rng.standard_normal((3, 3))
        taps += taps[::-1, ::-1]
        return _unit(cv2.filter2D(image, cv2.CV_16S, taps - taps.mean()))

    def texture(side: int, channels: int) -> Tile:
        return tiled(_unit(np.repeat(rng.standard_normal((side, side, channels)), 3 // channels, 2)), image.shape)

    def local(draw: _Direction) -> Tile:
        size = (np.array(image.shape[:2]) * rng.uniform(0.2, 0.6, 2)).astype(int) + 1
        corner = rng.integers(0, image.shape[:2]) - size // 2
        window = tuple(map(slice, np.maximum(corner, 0), corner + size))
        direction = np.zeros(image.shape, np.int8)
        direction[window] = draw()[window]
        return direction

    return [
        *(response.view for response in responses),
        kernel,
        *(partial(texture, *kind) for kind in _TEXTURES),
        partial(local, lambda: responses[rng.integers(len(responses))]),
        partial(local, kernel),
        partial(local, partial(texture, 4, 3)),
    ]


def _responses(image: Image) -> list[Tile]:
    """Three bands of detail, two kinds of noise, local and global contrast, and saturation."""
    values = image.astype(np.float32)
    luma = as_image(grey(image)).astype(np.float32)
    blurs = [values, *(cv2.GaussianBlur(values, (0, 0), deviation) for deviation in (0.7, 1.5, 3))]
    smoothed = cv2.bilateralFilter(image, 5, 30, 2), cv2.medianBlur(image, 3), cv2.blur(values, (17, 17))
    differences = [fine - coarse for fine, coarse in pairwise(blurs)] + [values - smooth for smooth in smoothed]
    return [_unit(difference) for difference in (*differences, luma - luma.mean(), values - luma)]


def _unit(values: NDArray[Any]) -> Tile:
    size = cv2.norm(values) / np.sqrt(values.size)
    return np.asarray(cv2.addWeighted(values, _UNIT / max(size, 1e-6), values, 0, 0, dtype=cv2.CV_8S), np.int8)
