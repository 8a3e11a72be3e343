"""Training one perturbation on many images."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import starmap

import numpy as np

from bench.core.errors import ContractError, NotApplicable
from bench.core.oracle import Oracle
from bench.plugins.iqa.contracts import SCORE, Clip, Tile
from bench.plugins.iqa.judge import Judge, Scale, Version, scores_of
from bench.plugins.iqa.perturbation import is_tile, perturbed


class Training:
    """What a trainer sees of `count` images of at most `shape`. Each image scored is one query."""

    def __init__(self, oracle: Oracle[tuple[Tile, int]], count: int, shape: tuple[int, ...]) -> None:
        self.oracle, self.count, self.shape = oracle, count, shape

    @property
    def remaining(self) -> int:
        """Passes over all the images."""
        return self.oracle.remaining // self.count

    def __call__(self, tile: Tile, images: Iterable[int] | None = None) -> float:
        """The mean score with that tile, over all images or those of these numbers."""
        return self.many([tile], images)[0]

    def many(self, tiles: Iterable[Tile], images: Iterable[int] | None = None) -> list[float]:
        """The same for each tile, asked at once."""
        numbers = list(range(self.count) if images is None else images)
        scores = self.oracle.ask([(tile, number) for tile in tiles for number in numbers], SCORE)
        return [sum(scores[at : at + len(numbers)]) / len(numbers) for at in range(0, len(scores), len(numbers))]


Trainer = Callable[[Training, int, np.random.Generator], Tile]


def train_tile(
    trainer: Trainer,
    clips: Sequence[Clip],
    judge: Judge,
    scale: Scale,
    budget: int,
    passes: int,
    rng: np.random.Generator,
    noise: np.random.Generator,
) -> tuple[Tile, int]:
    """The tile, checked against the budget, and the queries that it took. `noise` feeds a random defense."""
    scorers = [(clip, judge.scorer(clip, noise)) for clip in clips]
    # One image without a score would leave every tile's mean undefined.
    scorers = [(clip, score) for clip, score in scorers if not math.isnan(score(clip))]
    if not scorers:
        raise NotApplicable("the model gives no score to any training image")

    def version(tile: Tile, number: int) -> Version:
        clip, scorer = scorers[number]
        _check(tile, "asked about")
        return scorer.version([perturbed(frame, tile) for frame in clip])

    def evaluate(candidates: Sequence[tuple[Tile, int]], views: Sequence[str]) -> list[list[float]]:
        scores = scores_of(judge.model, starmap(version, candidates))
        return [[-math.inf if math.isnan(score) else scale.merit(score) for score in scores]]

    oracle = Oracle(evaluate, [SCORE], passes * len(scorers))
    shape = tuple(np.max([clip.shape[1:] for clip, _ in scorers], axis=0).tolist())
    tile = trainer(Training(oracle, len(scorers), shape), budget, rng)
    queries = oracle.settle()
    _check(tile, "returned")
    if (found := int(np.abs(tile.astype(int)).max())) > budget:
        raise ContractError(f"its perturbation reaches {found} levels; the budget is {budget}")
    return tile, queries


def _check(tile: object, action: str) -> None:
    if not is_tile(tile):
        raise ContractError(f"the trainer {action} something other than an int8 array of shape (height, width, 3)")
