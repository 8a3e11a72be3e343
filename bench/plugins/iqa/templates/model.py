"""A model is the quality metric under attack. It returns a `Model`, whose `score` gets a uint8 RGB image.

With `prepare` it is a full-reference metric, called as `score(image, prepare(reference))`. Load weights once, outside
`score`, and name their files in `@bench.declare(files=[...])`. A first parameter `device` gets `cpu` or `cuda`.

bench run --suite iqa-robustness --size smoke --only model=template
"""

import numpy as np

from bench.plugins.iqa import Image, Model


def template() -> Model:
    """Sharpness: the mean difference between horizontal neighbours."""

    def score(image: Image) -> float:
        return float(np.abs(np.diff(image.mean(axis=2), axis=1)).mean())

    return Model(score, better="higher", min_side=2)
