"""Wang, Bovik, Sheikh and Simoncelli, 2004, and the multi-scale form of Wang, Simoncelli and Bovik, 2003."""

from typing import NamedTuple

import cv2
import numpy as np

from bench.plugins.iqa.contracts import Floats, Image, Model
from bench.plugins.iqa.images import grey

WINDOW = 11
_EXPONENTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
# Luma is held less this, which keeps its variance exact enough in single precision.
_MIDDLE = 128


class _Moments(NamedTuple):
    luma: Floats
    mean: Floats
    variance: Floats


def ssim() -> Model:
    """SSIM on 8-bit luma, without downsampling. Full reference; higher is better."""

    def score(image: Image, reference: list[_Moments]) -> float:
        return _similarities(_pyramid(image, 1)[0], reference[0])[0]

    return Model(score, "higher", (0.0, 1.0), WINDOW, prepare=lambda reference: _pyramid(reference, 1))


def ms_ssim() -> Model:
    """MS-SSIM on 8-bit luma, as the product over five scales. Full reference; higher is better."""
    scales = len(_EXPONENTS)

    def score(image: Image, reference: list[_Moments]) -> float:
        whole, structure = zip(*map(_similarities, _pyramid(image, scales), reference), strict=True)
        return float(np.prod(np.maximum([*structure[:-1], whole[-1]], 0) ** _EXPONENTS))

    min_side = (WINDOW - 1) * 2 ** (scales - 1) + 1
    return Model(score, "higher", (0.0, 1.0), min_side, prepare=lambda reference: _pyramid(reference, scales))


def similarity(image: Image, other: Image) -> float:
    return _similarities(_pyramid(image, 1)[0], _pyramid(other, 1)[0])[0]


def _pyramid(image: Image, scales: int) -> list[_Moments]:
    lumas: list[Floats] = [np.subtract(grey(image), _MIDDLE, dtype=np.float32)]
    for _ in range(scales - 1):
        lumas.append(np.array(cv2.blur(lumas[-1], (2, 2), anchor=(0, 0), borderType=cv2.BORDER_REFLECT)[::2, ::2]))
    return [_Moments(luma, mean, _local_mean(luma**2) - mean**2) for luma in lumas for mean in [_local_mean(luma)]]


def _local_mean(values: Floats) -> Floats:
    margin = WINDOW // 2
    return np.array(cv2.GaussianBlur(values, (WINDOW, WINDOW), 1.5)[margin:-margin, margin:-margin], np.float32)


def _similarities(one: _Moments, other: _Moments) -> tuple[float, float]:
    """The mean of the whole index, and of its contrast and structure terms alone."""
    # Each term is one less a squared difference over a sum, in which rounding matters least.
    gap = one.mean - other.mean
    gap *= gap
    structure = _local_mean(np.square(one.luma - other.luma))
    structure -= gap
    structure /= one.variance + other.variance + _C2
    luminance = gap / (np.square(one.mean + _MIDDLE) + np.square(other.mean + _MIDDLE) + _C1)
    structure_loss, luminance_loss = (cv2.sumElems(loss)[0] / gap.size for loss in (structure, luminance))
    both = float(np.vdot(structure, luminance)) / gap.size
    return 1 - structure_loss - luminance_loss + both, 1 - structure_loss
