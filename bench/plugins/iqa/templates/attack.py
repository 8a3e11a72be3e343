"""An attack gets a uint8 RGB image and an oracle, and returns an image within `budget` levels of it.

Each image that it asks about is one query, and a higher score looks better to the metric. A universal attack declares
`needs=["a training set"]`, is called as `attack(training, budget, rng)`, and returns an int8 tile.

bench run --suite iqa-robustness --size smoke --only attack=template
"""

from typing import Annotated

import numpy as np

import bench
from bench.plugins.iqa import Image


@bench.declare(threat="L∞", control="random-noise")
def template(
    image: Image, oracle: bench.Oracle[Image], budget: int, rng: np.random.Generator, side: Annotated[int, (1, 64)] = 4
) -> Image:
    """Try small random patterns, each repeated over the image, and keep the best."""
    rows, columns = np.indices(image.shape[:2]) % side
    best, (best_score,) = image, oracle.ask([image], "score")
    while oracle.remaining:
        pattern = rng.integers(-budget, budget + 1, (side, side, 3))
        candidate = (image + pattern[rows, columns]).clip(0, 255).astype(np.uint8)
        (score,) = oracle.ask([candidate], "score")
        if score > best_score:
            best, best_score = candidate, score
    return best
