"""Zhang, Zhang, Mou and Zhang, "FSIM: a feature similarity index for image quality assessment", 2011."""

import math
from functools import lru_cache

import cv2
import numpy as np
import scipy.fft

from bench.plugins.iqa.contracts import Floats, Image, Model

_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]], np.float32)
_WAVELENGTHS = (6, 12, 24, 48)
_ORIENTATIONS = 4
# Of phase congruency, gradient, I and Q.
_STABILISERS = (0.85, 160, 200, 200)


def fsim() -> Model:
    """FSIM with its colour term (FSIMc). Full reference; higher is better."""
    return Model(_score, "higher", min_side=32, prepare=_features)


def _score(image: Image, reference: list[Floats]) -> float:
    features = _features(image)
    congruency, gradient, i, q = (
        (2 * ours * theirs + constant) / (ours**2 + theirs**2 + constant)
        for ours, theirs, constant in zip(features, reference, _STABILISERS, strict=True)
    )
    # The authors take the real part where the chroma term is negative.
    chroma = np.abs(i * q) ** 0.03 * np.where(i * q < 0, math.cos(0.03 * math.pi), 1)
    weight = np.maximum(features[0], reference[0]).astype(float)
    return float(np.sum(congruency * gradient * chroma * weight) / weight.sum()) if weight.any() else math.nan


def _features(image: Image) -> list[Floats]:
    step = max(1, int(min(image.shape[:2]) / 256 + 0.5))
    anchor = (step - 1) // 2
    yiq = cv2.transform(image.astype(np.float32), _YIQ)
    yiq = cv2.blur(yiq, (step, step), anchor=(anchor, anchor), borderType=cv2.BORDER_CONSTANT)[::step, ::step]
    luma, i, q = (np.asarray(channel, np.float32) for channel in cv2.split(yiq))
    slopes = [cv2.Scharr(luma, -1, dx, 1 - dx, scale=1 / 16, borderType=cv2.BORDER_CONSTANT) for dx in (0, 1)]
    return [_phase_congruency(luma), np.hypot(*slopes), i, q]


def _phase_congruency(luma: Floats) -> Floats:
    """Kovesi's measure, less the energy that noise alone would give."""
    spectrum = scipy.fft.fft2(luma)
    energy, amplitude = np.zeros_like(luma), np.zeros_like(luma)
    for filters, noise_gain in _log_gabor(*luma.shape):
        responses = scipy.fft.ifft2(spectrum * filters, overwrite_x=True)
        sizes, total = np.abs(responses), responses.sum(axis=0)
        aligned = responses * (total.conj() / (np.abs(total) + 1e-4))
        rayleigh = math.sqrt(np.median(sizes[0] ** 2) / math.log(2) * noise_gain)
        threshold = rayleigh * (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7
        energy += np.maximum(np.sum(aligned.real - np.abs(aligned.imag), axis=0) - threshold, 0)
        amplitude += sizes.sum(axis=0)
    return energy / np.maximum(amplitude, 1e-4)


@lru_cache(2)
def _log_gabor(height: int, width: int) -> list[tuple[Floats, float]]:
    """For each orientation, the filter of every scale and how much of the finest one's noise their sum passes."""
    y, x = np.meshgrid(*(np.fft.fftfreq(n) * n / (n - n % 2) for n in (height, width)), indexing="ij")
    radius, angle = np.hypot(x, y), np.arctan2(-y, x)
    radius[0, 0] = 1
    rings = np.stack([np.exp(-(np.log(radius * length) ** 2) / (2 * math.log(0.55) ** 2)) for length in _WAVELENGTHS])
    rings /= 1 + (radius / 0.45) ** 30
    rings[:, 0, 0] = 0
    banks = []
    for heading in np.arange(_ORIENTATIONS) * math.pi / _ORIENTATIONS:
        away = np.angle(np.exp(1j * (angle - heading)))
        filters = rings * np.exp(-(away**2) / (2 * (math.pi / _ORIENTATIONS / 1.2) ** 2))
        passed = np.sum(np.fft.ifft2(filters.sum(axis=0)).real ** 2) * height * width
        # Denormal numbers would slow every transform.
        banks.append(
            (np.where(filters > 1e-12, filters, 0).astype(np.float32), float(passed / np.sum(filters[0] ** 2)))
        )
    return banks
