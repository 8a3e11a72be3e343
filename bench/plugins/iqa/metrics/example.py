"""A picture of one trial, for the page."""

import base64

import cv2
import numpy as np

from bench.core.declare import Score, metric
from bench.plugins.iqa.images import encode, rounded
from bench.plugins.iqa.subjects import Attacked

_SIDE = 256


@metric(on="first attack", better="neither")
def example(attacked: Attacked) -> Score:
    """The gain on the first image, whose pictures before and after the attack are kept."""
    name, trial = attacked.trials[0]
    before, after = trial.original[0], trial.attacked[0]
    difference = rounded(127.5 + 127.5 * (after.astype(float) - before) / max(255 * trial.linf, 1))
    shrink = min(1, _SIDE / max(before.shape[:2]))
    size = [max(1, round(length * shrink)) for length in before.shape[1::-1]]
    strip = np.hstack([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in (before, after, difference)])
    preview = base64.b64encode(encode(np.asarray(strip), "JPEG", quality=88, subsampling=0)).decode()
    detail = {"image": name, "psnr": trial.psnr, "linf": trial.linf, "credit": attacked.credit, "jpeg": preview}
    return Score(trial.gain, 1, detail=detail)
