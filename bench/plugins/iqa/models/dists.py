"""Ding, Ma, Wang and Simoncelli, "Image quality assessment: unifying structure and texture similarity", 2020."""

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.core.declare import declare
from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.models.networks import IMAGENET, VGG16, as_batch, load, vgg16
from bench.plugins.iqa.sources import github, weights

WEIGHTS = weights(
    "dists_weights.pt",
    "f5e65c96230b7f6ca995691647d482237e4cab8a50c5c4a5784f219ef0748218",
    github("dingkeyan93/DISTS", "DISTS_pytorch/weights.pt"),
)
_STABILISER = 1e-6
_Features = tuple[list[Tensor], Tensor, Tensor]


@declare(files=[WEIGHTS, VGG16])
def dists() -> Model:
    """DISTS at the image's own size. Full reference; lower is better."""
    backbone, state = vgg16(_l2_pool), load(WEIGHTS)
    alpha, beta = state["alpha"].flatten(), state["beta"].flatten()

    def features(image: Image) -> _Features:
        """Every stage's maps less their means, then the means and the variances of all channels."""
        stages = [as_batch(image), *backbone(as_batch(image, *IMAGENET))]
        means = [maps.mean((0, 2, 3)) for maps in stages]
        centred = [maps.sub_(mean.view(-1, 1, 1)) for maps, mean in zip(stages, means, strict=True)]
        return centred, torch.cat(means), _covariances(centred, centred)

    def score(image: Image, reference: _Features) -> float:
        (ours, mean, variance), (theirs, their_mean, their_variance) = features(image), reference
        texture = (2 * mean * their_mean + _STABILISER) / (mean**2 + their_mean**2 + _STABILISER)
        structure = (2 * _covariances(ours, theirs) + _STABILISER) / (variance + their_variance + _STABILISER)
        return float((alpha @ (1 - texture) + beta @ (1 - structure)) / (alpha.sum() + beta.sum()))

    return Model(score, "lower", (0.0, 0.704), min_side=32, prepare=features)


def _covariances(ours: list[Tensor], theirs: list[Tensor]) -> Tensor:
    return torch.cat([(one * other).mean((0, 2, 3)) for one, other in zip(ours, theirs, strict=True)])


def _l2_pool(values: Tensor) -> Tensor:
    taps, channels = torch.tensor([0.25, 0.5, 0.25]), values.shape[1]
    window = torch.outer(taps, taps).expand(channels, 1, 3, 3)
    return F.conv2d(values * values, window, stride=2, padding=1, groups=channels).add_(1e-12).sqrt_()
