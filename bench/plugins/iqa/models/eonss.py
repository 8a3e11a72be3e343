"""Wang, Athar and Wang, "Blind quality assessment of multiply distorted images using deep neural networks", 2019."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from bench.core.declare import declare
from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.models.networks import as_batch, convolution, load, network_model, patches
from bench.plugins.iqa.sources import github, weights

WEIGHTS = weights(
    "EONSS_model.pt",
    "97d645169612499c0a949b423fbfa122f2b5614b2167e161b8203edfc55d51ac",
    github("icbcbicc/EONSS-demo", "EONSS_model.pt"),
)
_PATCH = 235


@declare(files=[WEIGHTS])
def eonss(device: str) -> Model:
    """EONSS, a small network averaged over 235×235 patches. No reference; higher is better."""
    state = load(WEIGHTS, device, "module.")
    stages = [convolution(state, f"conv{n}", stride=2) for n in (1, 2, 3)] + [convolution(state, "conv4", padding=0)]
    hidden, output = convolution(state, "st2_fc1"), convolution(state, "st2_fc2")

    def divisive(name: str, values: Tensor) -> Tensor:
        return (
            values
            * F.conv2d(values * values, state[f"{name}.gamma"].T[..., None, None], state[f"{name}.beta"]).rsqrt_()
        )

    def scores(images: Sequence[Image]) -> Tensor:
        values = patches(as_batch(images, device), _PATCH, 128)
        for n, stage in enumerate(stages, 1):
            values = F.max_pool2d(divisive(f"gdn{n}", stage(values)), 2)
        return output(divisive("st2_gdn1", hidden(values))).reshape(len(images), -1).mean(1)

    return network_model(scores, device, better="higher", min_side=_PATCH + 1)
