"""What the plugins of this domain are handed and what they return.

model() or model(device)              -> Model
dataset()                             -> ImageSet
defense(image, rng)                   -> Image
attack(image, oracle, budget, rng)    -> Image
attack(training, budget, rng)         -> Tile, if it declares `needs={TRAINING}`
metric(subject)                       -> Score
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""RGB, height × width × 3."""
Clip = NDArray[np.uint8]
"""Frames × height × width × 3. A still image is a clip of one frame."""
Tile = NDArray[np.int8]
"""A change in 8-bit levels, height × width × 3, repeated over an image from its top left corner."""
Floats = NDArray[np.floating[Any]]
Defense = Callable[[Image, np.random.Generator], Image]

SCORE = "score"
"""The oracle's one view: the score over the metric's range, higher where it looks better, −∞ where undefined."""

# Threat models, for `declare(threat=...)`. An attack that declares none is held to LINF.
LINF = "L∞"
PIXELS = "few pixels"
PATCH = "patch"
BORDER = "border"
UNBOUNDED = "unbounded"
UNIVERSAL = "universal L∞"

TRAINING = "a training set"
"""What the trainer of a universal perturbation needs."""
GEOMETRY = "geometry"
"""What a defense gives if it moves pixels, so that a reference must be moved with it."""


def allowance_of(threat: str) -> str:
    """The axis or setting that holds a threat model's budget; empty if it has none."""
    return {PIXELS: "pixels", PATCH: "patch", BORDER: "border", UNBOUNDED: ""}.get(threat, "budget")


@dataclass(frozen=True)
class Model:
    """A quality metric.

    Args:
        score: `score(image)`, or `score(image, prepare(reference))` for a full-reference metric. It must not
            write into them.
        better: Which way quality rises; `auto` has it found on degraded images.
        range: Its nominal lowest and highest score, which scale gains and never clamp. Without one it is calibrated.
        min_side: The shortest side that it accepts.
        prepare: Computes a reference's features, once for all queries. None for a no-reference metric.
        video: Scores a stream of `score`'s arguments, one tuple a frame. By default frames are averaged.
        many: Gives `score` of each tuple in such a stream, for a metric that is faster in batches.
    """

    score: Callable[..., float]
    better: Literal["higher", "lower", "auto"] = "auto"
    range: tuple[float, float] | None = None
    min_side: int = 1
    prepare: Callable[[Image], Any] | None = None
    video: Callable[[Iterable[tuple[Any, ...]]], float] | None = None
    many: Callable[[Iterable[tuple[Any, ...]]], Iterable[float]] | None = None

    def each(self, arguments: Iterable[tuple[Any, ...]]) -> Iterator[float]:
        return map(float, self.many(arguments) if self.many else starmap(self.score, arguments))


@dataclass(frozen=True)
class ImageSet:
    """Images or clips by name. A path is read when it is needed.

    Args:
        opinions: People's mean opinion of each image, higher for a better one.
        passed_over: Files that are not images.
        credit: Authors and licence, printed under any picture from it.
    """

    images: Mapping[str, Image | Clip | Path]
    opinions: Mapping[str, float] = field(default_factory=dict)
    passed_over: tuple[str, ...] = ()
    credit: str = ""
