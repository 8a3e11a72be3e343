"""Kang, Ye, Li and Doermann, "Convolutional neural networks for no-reference image quality assessment", 2014."""

import numpy as np
import PIL.Image
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.core.declare import declare
from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.models.networks import as_batch, convolution, linear, load, patches
from bench.plugins.iqa.sources import github, weights

WEIGHTS = weights(
    "CNNIQA-LIVE.pt",
    "79cc404d0da3e76e51b6680c4d6edd7332399ba7ed8af3306bdd16e95c7bda7e",
    github("lidq92/CNNIQA", "models/CNNIQA-LIVE"),
)
_PATCH = 32
# Few enough for their responses to stay in the processor's cache.
_PATCHES_AT_ONCE = 8


@declare(files=[WEIGHTS])
def cnniqa() -> Model:
    """CNNIQA as Dingquan Li trained it on LIVE. No reference; lower is better."""
    state = load(WEIGHTS)
    filters = convolution(state, "conv1", padding=0)

    def extremes(some: Tensor) -> Tensor:
        responses = filters(some)
        side = responses.shape[-1]
        return torch.cat([F.max_pool2d(responses, side), -F.max_pool2d(responses.neg_(), side)], 1).flatten(1)

    def score(image: Image) -> float:
        luma = np.asarray(PIL.Image.fromarray(image).convert("L"))
        cut = patches(as_batch(luma[..., None]), _PATCH, _PATCH)
        mean = _box_mean(cut)
        cut = (cut - mean) / ((_box_mean(cut * cut) - mean * mean).clamp_(min=0).sqrt_() + 1)
        values = torch.cat([extremes(some) for some in cut.split(_PATCHES_AT_ONCE)])
        return float(linear(state, "fc3", linear(state, "fc2", linear(state, "fc1", values).relu_()).relu_()).mean())

    return Model(score, "lower", min_side=_PATCH + 1)


def _box_mean(values: Tensor) -> Tensor:
    padded = F.pad(values, (1, 1, 1, 1), "replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
