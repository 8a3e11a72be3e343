"""Choi et al., "Generating Multi-label Discrete Patient Records using Generative Adversarial Networks" (2017)."""

import numpy as np
import torch
from torch.nn import functional

from bench.plugins.ehr.contracts import Training
from bench.plugins.ehr.generators.gan import Count, Discriminator, GanSampler, Objective, cross_entropy, train_gan


def _non_saturating(discriminator: Discriminator, fake: torch.Tensor) -> torch.Tensor:
    return functional.softplus(-discriminator.rest(fake)).mean()


OBJECTIVE = Objective(cross_entropy, _non_saturating)


def medgan(
    train: Training,
    rng: np.random.Generator,
    *,
    epochs: Count = 1000,
    pretraining_epochs: Count = 100,
    batch_size: Count = 1000,
    discriminator_steps: Count = 2,
    check_every: Count = 10,
) -> GanSampler:
    """A GAN whose generator writes through a pretrained decoder, with minibatch averaging."""
    return train_gan(train, rng, OBJECTIVE, epochs, pretraining_epochs, batch_size, discriminator_steps, check_every)
