"""Kang, Ye, Li and Doermann, "Convolutional neural networks for no-reference image quality assessment", 2014."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.core.declare import declare
from bench.plugins.iqa.batches import BATCH_PIXELS
from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.models.networks import as_batch, linear, load, network_model, patches
from bench.plugins.iqa.sources import github, weights

WEIGHTS = weights(
    "CNNIQA-LIVE.pt",
    "79cc404d0da3e76e51b6680c4d6edd7332399ba7ed8af3306bdd16e95c7bda7e",
    github("lidq92/CNNIQA", "models/CNNIQA-LIVE"),
)
_PATCH = 32
# Few enough for their responses to stay in the processor's cache.
_PATCHES_IN_CACHE = 25


@declare(files=[WEIGHTS])
def cnniqa(device: str) -> Model:
    """CNNIQA as Dingquan Li trained it on LIVE. No reference; lower is better."""
    state = load(WEIGHTS, device)
    at_once = _PATCHES_IN_CACHE if device == "cpu" else BATCH_PIXELS // _PATCH**2

    def extremes(some: Tensor) -> Tensor:
        responses = F.conv2d(some, state["conv1.weight"]).flatten(2)
        return torch.cat([responses.amax(2), responses.amin(2)], 1)

    def scores(images: Sequence[Image]) -> Tensor:
        lumas = [np.asarray(PIL.Image.fromarray(image).convert("L"))[..., None] for image in images]
        cut = patches(as_batch(lumas, device), _PATCH, _PATCH)[:, 0].contiguous()
        mean = _box_mean(cut)
        cut = (cut - mean) / ((_box_mean(cut * cut) - mean * mean).clamp_(min=0).sqrt_() + 1)
        values = torch.cat([extremes(some[:, None]) for some in cut.split(at_once)]) + state["conv1.bias"].repeat(2)
        values = linear(state, "fc3", linear(state, "fc2", linear(state, "fc1", values).relu_()).relu_())
        return values.view(len(images), -1).mean(1)

    return network_model(scores, device, better="lower", min_side=_PATCH + 1)


def _box_mean(values: Tensor) -> Tensor:
    padded = F.pad(values, (1, 1, 1, 1), "replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
