"""medBGAN of Baowaly et al., "Synthesizing electronic health records using improved GANs" (2019)."""

import numpy as np
import torch

from bench.plugins.ehr.contracts import Training
from bench.plugins.ehr.generators.gan import Count, Discriminator, GanSampler, Objective, cross_entropy, train_gan


def _boundary_seeking(discriminator: Discriminator, fake: torch.Tensor) -> torch.Tensor:
    """log D − log(1 − D) is the logit."""
    return discriminator.rest(fake).square().mean() / 2


OBJECTIVE = Objective(cross_entropy, _boundary_seeking)


def medgan_b(
    train: Training,
    rng: np.random.Generator,
    *,
    epochs: Count = 1000,
    pretraining_epochs: Count = 100,
    batch_size: Count = 1000,
    discriminator_steps: Count = 5,
    check_every: Count = 10,
) -> GanSampler:
    """medGAN with a boundary-seeking generator, which aims at rows that the discriminator cannot place."""
    return train_gan(train, rng, OBJECTIVE, epochs, pretraining_epochs, batch_size, discriminator_steps, check_every)
