"""Moon, An and Song, "Parsimonious black-box adversarial attacks via efficient combinatorial optimization", 2019."""

import heapq
import math
from typing import Annotated

import cv2
import numpy as np

from bench.core.declare import declare
from bench.core.oracle import Oracle
from bench.plugins.iqa.attacks.search import Objective, OnImage, tile_shape
from bench.plugins.iqa.contracts import LINF, TRAINING, UNIVERSAL, Image, Tile
from bench.plugins.iqa.training import Training

Side = Annotated[int, (1, 256)]
_Block = tuple[slice, slice, int]
_GROUP = 64


@declare(threat=LINF, control="random-noise")
def parsimonious(image: Image, oracle: Oracle[Image], budget: int, rng: np.random.Generator, block: Side = 32) -> Image:
    """Lazy greedy flips of ever smaller blocks in a 256×256 map of signs, stretched over the image."""

    def stretched(tile: Tile) -> Tile:
        return np.asarray(cv2.resize(tile, image.shape[1::-1], interpolation=cv2.INTER_NEAREST))

    objective = OnImage(image, oracle, stretched)
    return objective.render(_Search(objective, tile_shape(image.shape), budget).run(block, rng))


@declare(threat=UNIVERSAL, needs={TRAINING}, control="uap-noise")
def uap_parsimonious(training: Training, budget: int, rng: np.random.Generator, block: Side = 32) -> Tile:
    """Parsimonious on the mean score of the training images; tiled in training as in use, unlike the study's."""
    return _Search(training, tile_shape(training.shape), budget).run(block, rng)


class _Search:
    def __init__(self, objective: Objective, shape: tuple[int, int, int], budget: int) -> None:
        self._objective = objective
        self._tile = np.full(shape, -budget, np.int8)
        self._score = objective(self._tile)

    def run(self, side: int, rng: np.random.Generator) -> Tile:
        height, width, channels = self._tile.shape
        while self._objective.remaining:
            grid = (math.ceil(height / side), math.ceil(width / side), channels)
            places = np.column_stack(np.unravel_index(rng.permutation(math.prod(grid)), grid)) * (side, side, 1)
            for start in range(0, len(places), _GROUP):
                if not self._objective.remaining:
                    break
                group = [(slice(y, y + side), slice(x, x + side), c) for y, x, c in places[start : start + _GROUP]]
                for sign in (-1, 1):
                    self._flip_greedily([block for block in group if np.sign(self._tile[block][0, 0]) == sign])
            side = max(1, side // 2)
        return self._tile

    def _flip_greedily(self, blocks: list[_Block]) -> None:
        """The heap holds each flip's loss, with the count of flips made when it was measured."""
        flips = 0
        scores = self._objective.many(map(self._flipped, blocks[: self._objective.remaining]))
        heap = [self._entry(score, number, flips) for number, score in enumerate(scores)]
        heapq.heapify(heap)
        while heap:
            loss, number, measured_at, score = heapq.heappop(heap)
            if measured_at == flips:
                if not loss < 0:
                    return
                self._tile, self._score = self._flipped(blocks[number]), score
                flips += 1
            elif self._objective.remaining:
                heapq.heappush(heap, self._entry(self._objective(self._flipped(blocks[number])), number, flips))

    def _entry(self, score: float, number: int, flips: int) -> tuple[float, int, int, float]:
        return math.inf if score == -math.inf else self._score - score, number, flips, score

    def _flipped(self, block: _Block) -> Tile:
        tile = self._tile.copy()
        tile[block] *= -1
        return tile
