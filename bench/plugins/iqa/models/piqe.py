"""Venkatanath et al., "Blind image quality evaluation using perception based features", 2015."""

import numpy as np

from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.images import grey
from bench.plugins.iqa.models.scene_statistics import normalised

_BLOCK = 16
_SEGMENT = 6
_THRESHOLD = 0.1
# Column i averages the segment of a block's edge that starts at i.
_SEGMENT_MEANS = sum(np.eye(_BLOCK, _BLOCK - _SEGMENT + 1, -offset) for offset in range(_SEGMENT)) / _SEGMENT


def piqe() -> Model:
    """PIQE as MATLAB computes it. No reference and no weights; lower is better."""
    return Model(_score, "lower", min_side=_BLOCK)


def _score(image: Image) -> float:
    luma = np.pad(grey(image), [(0, -length % _BLOCK) for length in image.shape[:2]], "symmetric")
    z = normalised(np.round(255 * (luma / max(luma.max(), 1))))
    blocks = z.reshape(-1, _BLOCK, z.shape[1] // _BLOCK, _BLOCK).swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK)
    variance = blocks.var(axis=(1, 2), ddof=1)
    blocks, variance = blocks[variance > _THRESHOLD], variance[variance > _THRESHOLD]

    edges = np.stack([blocks[:, 0], blocks[:, -1], blocks[:, :, 0], blocks[:, :, -1]], axis=1)
    segment_variance = (edges**2 @ _SEGMENT_MEANS - (edges @ _SEGMENT_MEANS) ** 2) * _SEGMENT / (_SEGMENT - 1)
    impaired = (segment_variance < _THRESHOLD**2).any(axis=(1, 2))

    # MATLAB removes columns 7 and 9 from the surround, though the centre is 7 and 8.
    surround = np.delete(blocks, (7, 9), axis=2).std(axis=(1, 2), ddof=1)
    contrast = blocks[:, :, 7:9].std(axis=(1, 2), ddof=1) / np.maximum(surround, 1e-12)
    deviation = np.sqrt(variance)
    noisy = deviation > 2 * np.abs(deviation - contrast) / np.maximum(deviation, contrast)
    return float(100 * (np.sum(impaired * (1 - variance) + noisy * variance) + 1) / (len(blocks) + 1))
