"""Locally normalised luminance and its distribution, which BRISQUE, NIQE and PIQE share."""

import cv2
import numpy as np
from scipy.special import gamma

from bench.plugins.iqa.contracts import Floats

_SHAPES = np.arange(200, 10_001) / 1000
_RATIOS = gamma(2 / _SHAPES) ** 2 / (gamma(1 / _SHAPES) * gamma(3 / _SHAPES))
_MIDPOINTS = (_RATIOS[1:] + _RATIOS[:-1]) / 2


def normalised(luma: Floats) -> Floats:
    """Mean-subtracted, contrast-normalised coefficients of luminance in 0–255."""

    def local_mean(values: Floats) -> Floats:
        return np.asarray(cv2.GaussianBlur(values, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE))

    mean = local_mean(luma)
    detail = luma - mean
    # In a flat area only rounding is left. Its sign would decide the fits below, and differ between machines.
    detail[np.abs(detail) < 1000 * np.finfo(luma.dtype).eps] = 0
    return detail / (np.sqrt(np.abs(local_mean(luma * luma) - mean * mean)) + 1)


def fit_asymmetric(samples: Floats, size: int = 0) -> tuple[Floats, Floats, Floats]:
    """Shape and left and right deviation of an asymmetric generalised Gaussian, for each row, by its moments.

    `size` counts zeros that the rows leave out. A row without values of both signs gives NaN.
    """
    left, right = np.minimum(samples, 0), np.maximum(samples, 0)
    squares = [np.vecdot(side, side).astype(float) for side in (left, right)]
    counts = [np.array([np.count_nonzero(row) for row in side]) for side in (samples < 0, samples > 0)]
    with np.errstate(invalid="ignore", divide="ignore"):
        below, above = np.sqrt(squares[0] / counts[0]), np.sqrt(squares[1] / counts[1])
        skew = below / above
        ratio = (right - left).sum(axis=1).astype(float) ** 2 / (size or samples.shape[1]) / (squares[0] + squares[1])
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    return np.where(np.isnan(ratio), np.nan, _SHAPES[np.searchsorted(_MIDPOINTS, ratio)]), below, above


def scale_of(shape: Floats, deviation: Floats) -> Floats:
    return deviation * np.sqrt(gamma(1 / shape) / gamma(3 / shape))


def mean_of(shape: Floats, below: Floats, above: Floats) -> Floats:
    return scale_of(shape, above - below) * gamma(2 / shape) / gamma(1 / shape)
