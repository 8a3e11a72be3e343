"""Crété-Roffet et al., "The blur effect", 2007."""

import cv2
import numpy as np

from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.images import grey

_REBLUR = 11


def blur_effect() -> Model:
    """The blur effect on 8-bit luma, as scikit-image defines it. No reference and no weights; lower is better."""
    return Model(_score, "lower", min_side=16)


def _score(image: Image) -> float:
    """The share of the edges' strength that survives a further blur, along the worse axis."""
    luma = grey(image)
    shares = []
    for order, window in (((0, 1), (1, _REBLUR)), ((1, 0), (_REBLUR, 1))):
        # Sums in place of means keep every value a whole number within 16 bits.
        blurred = cv2.boxFilter(luma, cv2.CV_16S, window, normalize=False, borderType=cv2.BORDER_REFLECT)
        sharp, soft = (np.abs(cv2.Sobel(values, cv2.CV_16S, *order))[2:-1, 2:-1] for values in (luma, blurred))
        sharp *= _REBLUR
        total = cv2.sumElems(sharp)[0]
        shares.append(cv2.sumElems(np.minimum(sharp, soft))[0] / total if total else 1.0)
    return max(shares)
