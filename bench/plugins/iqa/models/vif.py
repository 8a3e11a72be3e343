"""Sheikh and Bovik, "Image information and visual quality", 2006."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pyrtools.pyramids.filters import steerable_filters

from bench.plugins.iqa.contracts import Floats, Image, Model
from bench.plugins.iqa.images import grey

_FILTERS = steerable_filters("sp5_filters")
_ORIENTATIONS = [np.ascontiguousarray(_FILTERS["bfilts"][:, n].reshape(7, 7).T) for n in (0, 3)]
_WINDOWS = (17, 9, 5, 3)
_BLOCK = 3
_NEURAL_NOISE = 0.4
_TINY = 1e-12


class _Band(NamedTuple):
    """A subband of the reference. `signal` holds the variance of each block along each eigenvector."""

    values: Floats
    window: int
    mean: Floats
    variance: Floats
    signal: Floats


def vif() -> Model:
    """VIF on a steerable pyramid of 8-bit luma, as in the paper. Full reference; higher is better."""
    return Model(_score, "higher", min_side=72, prepare=_prepare)


def _subbands(image: Image) -> list[tuple[Floats, int]]:
    low = cv2.filter2D(grey(image).astype(float), -1, _FILTERS["lo0filt"])
    bands = []
    for window in _WINDOWS:
        height, width = (length // _BLOCK * _BLOCK for length in low.shape)
        bands += [
            (np.asarray(cv2.filter2D(low, -1, kernel), float)[:height, :width], window) for kernel in _ORIENTATIONS
        ]
        low = cv2.filter2D(low, -1, _FILTERS["lofilt"])[::2, ::2]
    return bands


def _inner(blocks: Floats, window: int) -> Floats:
    margin = math.ceil(window // 2 / _BLOCK)
    return blocks[margin:-margin, margin:-margin]


def _block_means(values: Floats, window: int) -> Floats:
    return _inner(np.asarray(cv2.blur(values, (window, window)), float)[1::_BLOCK, 1::_BLOCK], window)


def _prepare(reference: Image) -> tuple[list[_Band], float]:
    bands = []
    for values, window in _subbands(reference):
        neighbours = sliding_window_view(values, (_BLOCK, _BLOCK))
        covariance = np.cov(neighbours.reshape(-1, _BLOCK**2).T, bias=True)
        blocks = _inner(neighbours[::_BLOCK, ::_BLOCK], window)
        blocks = blocks.reshape(*blocks.shape[:2], -1)
        multiplier = np.mean(blocks @ np.linalg.pinv(covariance) * blocks, axis=2, keepdims=True)
        signal = np.maximum(multiplier * np.linalg.eigvalsh(covariance), 0)
        mean = _block_means(values, window)
        bands.append(_Band(values, window, mean, _block_means(values**2, window) - mean**2, signal))
    return bands, sum(float(np.log1p(band.signal / _NEURAL_NOISE).sum()) for band in bands)


def _score(image: Image, reference: tuple[list[_Band], float]) -> float:
    bands, available = reference
    passed = 0.0
    for (values, window), band in zip(_subbands(image), bands, strict=True):
        mean = _block_means(values, window)
        covariance = _block_means(values * band.values, window) - mean * band.mean
        gain = np.where(band.variance > _TINY, np.maximum(covariance, 0) / np.maximum(band.variance, _TINY), 0)
        noise = np.maximum(_block_means(values**2, window) - mean**2 - gain * covariance, 0)
        passed += np.log1p((gain**2 / (noise + _NEURAL_NOISE))[..., None] * band.signal).sum()
    return passed / available if available > 1e-6 else math.nan
