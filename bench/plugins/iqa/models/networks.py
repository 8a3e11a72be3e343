"""What the neural metrics share: weights, input, and backbones as plain functions of their weights."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import safetensors
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.core.data import DataFile
from bench.plugins.iqa.contracts import Image
from bench.plugins.iqa.sources import timm_weights

Weights = dict[str, Tensor]
Layer = Callable[[Tensor], Tensor]

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
VGG16 = timm_weights(
    "vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
)
_VGG_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_RESNET_BLOCKS = (3, 4, 6, 3)


def load(file: DataFile, prefix: str = "") -> Weights:
    """The tensors whose names start with `prefix`, without it. The checksum is verified first."""
    path = file.fetch()
    if path.suffix == ".safetensors":
        with safetensors.safe_open(path, "pt") as tensors:
            names = tensors.keys()
            return {name.removeprefix(prefix): tensors.get_tensor(name) for name in names if name.startswith(prefix)}
    saved = torch.load(path, map_location="cpu", weights_only=True)
    saved = saved.get("state_dict", saved)
    return {name.removeprefix(prefix): value.detach() for name, value in saved.items() if name.startswith(prefix)}


def as_batch(image: Image, mean: Sequence[float] = (), deviation: Sequence[float] = ()) -> Tensor:
    """1 × 3 × height × width in 0–1, or standardised. Channels stay last in memory, which is faster on a CPU."""
    values = torch.tensor(image[None], dtype=torch.float32).div_(255)
    if mean:
        values.sub_(torch.tensor(mean)).div_(torch.tensor(deviation))
    return values.permute(0, 3, 1, 2)


def patches(batch: Tensor, side: int, stride: int) -> Tensor:
    """As EONSS and CNNIQA cut them: no patch touches the last row or column."""
    windows = batch[0, :, :-1, :-1].unfold(1, side, stride).unfold(2, side, stride)
    return windows.permute(1, 2, 0, 3, 4).flatten(0, 1).contiguous(memory_format=torch.channels_last)


def linear(weights: Weights, name: str, values: Tensor) -> Tensor:
    return F.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])


def convolution(weights: Weights, name: str, norm: str = "", **options: Any) -> Layer:
    """Keeps the size unless `options` say otherwise. The batch normalisation `norm` is folded in."""
    kernel, bias = weights[f"{name}.weight"], weights.get(f"{name}.bias")
    if norm:
        scale = weights[f"{norm}.weight"] / torch.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel, bias = (
            kernel * scale.view(-1, 1, 1, 1),
            weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale,
        )
    kernel = kernel.contiguous(memory_format=torch.channels_last)
    options.setdefault("padding", kernel.shape[-1] // 2)
    return lambda values: F.conv2d(values, kernel, bias, **options)


@cache
def vgg16(pool: Layer) -> Callable[[Tensor], list[Tensor]]:
    """The last activation of each of VGG-16's five stages, with `pool` between them."""
    weights = load(VGG16, "features.")
    stages = [[convolution(weights, str(index)) for index in stage] for stage in _VGG_STAGES]

    def features(values: Tensor) -> list[Tensor]:
        found: list[Tensor] = []
        for stage in stages:
            values = pool(values) if found else values
            for layer in stage:
                values = layer(values).relu_()
            found.append(values)
        return found

    return features


def resnet50_body(weights: Weights, averaged: bool) -> Layer:
    """The sixteen bottlenecks. CLIP's variant is `averaged`: it pools where the original strides."""
    blocks = [
        _bottleneck(weights, f"layer{stage}.{index}", 2 if stage > 1 and not index else 1, averaged)
        for stage, count in enumerate(_RESNET_BLOCKS, 1)
        for index in range(count)
    ]

    def body(values: Tensor) -> Tensor:
        for block in blocks:
            values = block(values)
        return values

    return body


def _bottleneck(weights: Weights, name: str, step: int, averaged: bool) -> Layer:
    stride = 1 if averaged else step
    narrow, middle, widen = (
        convolution(weights, f"{name}.conv{n}", f"{name}.bn{n}", stride=stride if n == 2 else 1) for n in (1, 2, 3)
    )
    projected = f"{name}.downsample.0.weight" in weights
    project = convolution(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride=stride) if projected else None

    def block(values: Tensor) -> Tensor:
        inner = middle(narrow(values).relu_()).relu_()
        if stride != step:
            inner, values = F.avg_pool2d(inner, step), F.avg_pool2d(values, step)
        return widen(inner).add_(project(values) if project else values).relu_()

    return block
