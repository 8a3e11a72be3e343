"""A defense gets a uint8 RGB image of height x width x 3, and returns another of that shape.

Anything random must come from `rng`. One that moves pixels says so with `@bench.declare(gives=["geometry"])`.

bench run --suite iqa-robustness --size smoke --only defense=template
"""

from typing import Annotated

import numpy as np

from bench.plugins.iqa import Image


def template(image: Image, rng: np.random.Generator, bits: Annotated[int, (1, 7)] = 5) -> Image:
    """Keep the highest bits of every value."""
    step = 2 ** (8 - bits)
    return (image // step * step + step // 2).astype(np.uint8)
