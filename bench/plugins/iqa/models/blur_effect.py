"""Crété-Roffet et al., "The blur effect", 2007."""

import skimage.measure

from bench.plugins.iqa.contracts import Model
from bench.plugins.iqa.images import grey


def blur_effect() -> Model:
    """scikit-image's blur effect on 8-bit luma. No reference and no weights; lower is better."""
    return Model(lambda image: float(skimage.measure.blur_effect(grey(image))), "lower", min_side=16)
