"""medBGAN of Baowaly et al., "Synthesizing electronic health records using improved GANs" (2019)."""

import torch

from bench.plugins.ehr.generators.gan import Discriminator, Objective, cross_entropy, gan_plugin


def _boundary_seeking(discriminator: Discriminator, fake: torch.Tensor) -> torch.Tensor:
    """log D − log(1 − D) is the logit."""
    return discriminator.rest(fake).square().mean() / 2


OBJECTIVE = Objective(cross_entropy, _boundary_seeking)


@gan_plugin(discriminator_steps=5)
def medgan_b() -> Objective:
    """medGAN with a boundary-seeking generator, which aims at rows that the discriminator cannot place."""
    return OBJECTIVE
