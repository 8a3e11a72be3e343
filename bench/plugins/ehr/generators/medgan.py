"""Choi et al., "Generating Multi-label Discrete Patient Records using Generative Adversarial Networks" (2017)."""

import torch
from torch.nn import functional

from bench.plugins.ehr.generators.gan import Discriminator, Objective, cross_entropy, gan_plugin


def _non_saturating(discriminator: Discriminator, fake: torch.Tensor) -> torch.Tensor:
    return functional.softplus(-discriminator.rest(fake)).mean()


OBJECTIVE = Objective(cross_entropy, _non_saturating)


@gan_plugin(discriminator_steps=2)
def medgan() -> Objective:
    """A GAN whose generator writes through a pretrained decoder, with minibatch averaging."""
    return OBJECTIVE
