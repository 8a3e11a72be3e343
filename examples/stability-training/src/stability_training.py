"""Stability training (Zheng, Song, Leung and Goodfellow, CVPR 2016), with node features in place of pixels."""

from dataclasses import replace
from typing import Annotated

import torch

from bench.plugins.graph import Recipe, Training


def stability_training(
    recipe: Recipe, deviation: Annotated[float, (0, 10)] = 0.1, weight: Annotated[float, (0, 1000)] = 1.0
) -> Recipe:
    """Train the model to give the same answers when Gaussian noise is added to the features.

    The loss gains the mean KL divergence of the noisy prediction from the clean one. It needs no label, so it is
    taken over all nodes. The harness seeds torch's generator.
    """

    def loss(training: Training) -> torch.Tensor:
        own = recipe.loss(training)
        clean, noisy = training.log_probs(), training.log_probs(deviation * torch.randn_like(training.x))
        return own + weight * torch.nn.functional.kl_div(noisy, clean, reduction="batchmean", log_target=True)

    return replace(recipe, loss=loss)
