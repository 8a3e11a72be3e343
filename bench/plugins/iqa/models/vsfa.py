"""Li, Jiang and Jiang, "Quality assessment of in-the-wild videos", 2019, and its mixed-data successor of 2021."""

from collections.abc import Callable, Iterable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.core.declare import declare
from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.models.networks import (
    IMAGENET,
    Layer,
    Weights,
    as_batch,
    convolution,
    linear,
    load,
    resnet50_body,
)
from bench.plugins.iqa.sources import github, timm_weights, weights

RESNET50 = timm_weights(
    "resnet50.tv_in1k",
    "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
)
VSFA = weights(
    "VSFA.pt",
    "07ce3eab277f3351b989f8d9b39fd22507262a9daf05a309eee4106ab2a0e57b",
    github("lidq92/VSFA", "models/VSFA.pt"),
)
MDTVSFA = weights(
    "MDTVSFA.pt",
    "d5dd4fdf69ad4ee0e7f15caca1b5346d30e4d24a67fbbfd2e3fe434cbf5458c7",
    github("lidq92/MDTVSFA", "models/MDTVSFA.pt"),
)
_MEMORY = 12


@declare(files=[VSFA, RESNET50])
def vsfa() -> Model:
    """VSFA, a video metric on ResNet-50 features. No reference; higher is better."""
    return _model(load(VSFA), "ann.fc0", "rnn", "q", lambda quality: quality)


@declare(files=[MDTVSFA, RESNET50])
def mdtvsfa() -> Model:
    """MDTVSFA, which is VSFA trained on several data sets at once. No reference; higher is better."""
    state = load(MDTVSFA)

    def perceptual(quality: Tensor) -> Tensor:
        return linear(state, "nlm.2", linear(state, "nlm.0", quality.sigmoid()).sigmoid())

    # The misspelling is the checkpoint's.
    return _model(state, "dimemsion_reduction", "feature_aggregation", "regression", perceptual)


def pool_over_time(quality: Tensor) -> Tensor:
    """Half the worst of the last twelve frames, half a soft minimum of the next twelve."""
    worst = [quality[max(0, t + 1 - _MEMORY) : t + 1].min() for t in range(len(quality))]
    coming = [quality[t : t + _MEMORY] for t in range(len(quality))]
    return (torch.stack(worst) + torch.stack([part @ torch.softmax(-part, 0) for part in coming])).mean() / 2


def _model(state: Weights, reduction: str, recurrent: str, regression: str, finish: Layer) -> Model:
    features = _frame_features()
    memory = torch.nn.GRU(128, 32).requires_grad_(False)
    memory.load_state_dict({name: state[f"{recurrent}.{name}"] for name in memory.state_dict()})

    def video(frames: Iterable[tuple[Image, ...]]) -> float:
        reduced = torch.stack([linear(state, reduction, features(frame)) for (frame,) in frames])
        return float(finish(pool_over_time(linear(state, regression, memory(reduced)[0])[:, 0])[None]))

    return Model(lambda image: video([(image,)]), "higher", (0.0, 1.0), min_side=33, video=video)


@cache
def _frame_features() -> Callable[[Image], Tensor]:
    state = load(RESNET50)
    stem, body = convolution(state, "conv1", "bn1", stride=2), resnet50_body(state, averaged=False)

    def features(frame: Image) -> Tensor:
        maps = body(F.max_pool2d(stem(as_batch(frame, *IMAGENET)).relu_(), 3, 2, 1))[0].flatten(1)
        return torch.cat([maps.mean(1), maps.std(1)])

    return features
