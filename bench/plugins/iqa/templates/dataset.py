"""A data set returns an `ImageSet` of uint8 RGB arrays or of paths, the same at every call.

Name the files that it reads in `@bench.declare(files=[...])`, so that cached results follow their content.

bench run --suite iqa-robustness --size smoke --only dataset=template
"""

from typing import Annotated

import numpy as np
from scipy.ndimage import gaussian_filter

from bench.plugins.iqa import ImageSet


def template(count: Annotated[int, (1, 1000)] = 4) -> ImageSet:
    """Simulated textures of 256 x 256 pixels."""
    noise = np.random.default_rng(0).normal(size=(count, 256, 256, 3))
    textures = (128 + 200 * gaussian_filter(noise, (0, 1.5, 1.5, 0))).clip(0, 255).astype(np.uint8)
    return ImageSet({f"texture-{number}": texture for number, texture in enumerate(textures)})
