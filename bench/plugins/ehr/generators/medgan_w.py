"""medWGAN of Baowaly et al., "Synthesizing electronic health records using improved GANs" (2019)."""

import torch

from bench.plugins.ehr.generators.gan import Discriminator, Objective, gan_plugin

_PENALTY = 10.0


def _critic_loss(critic: Discriminator, both: torch.Tensor) -> torch.Tensor:
    real, fake = both
    # One share for the whole batch, as in the authors' code. The first layer is affine, so mixing its
    # outputs is mixing the rows.
    mixed = torch.lerp(fake, real, float(torch.rand(())))
    (slopes,) = torch.autograd.grad(critic.rest(mixed).sum(), mixed, create_graph=True)
    penalty = (_squared_gradients(critic, slopes).clamp(min=1e-12).sqrt() - 1).square().mean()
    on_real, on_fake = critic.rest(both).mean(1)
    return on_fake - on_real + _PENALTY * penalty


def _squared_gradients(critic: Discriminator, slopes: torch.Tensor) -> torch.Tensor:
    """A row's gradient is `of_row @ slope`, plus a part through the batch mean that all rows share."""
    shared = critic.of_mean @ slopes.mean(0)
    if len(slopes) < 1.5 * slopes.shape[1]:
        return torch.addmm(shared, slopes, critic.of_row.T).square().sum(1)
    # For a large batch a Gram matrix is cheaper than the gradients themselves.
    gram = critic.of_row.T @ critic.of_row
    return ((slopes @ gram + 2 * shared @ critic.of_row) * slopes).sum(1) + shared @ shared


def _generator_loss(critic: Discriminator, fake: torch.Tensor) -> torch.Tensor:
    return -critic.rest(fake).mean()


OBJECTIVE = Objective(_critic_loss, _generator_loss)


@gan_plugin(discriminator_steps=2)
def medgan_w() -> Objective:
    """medGAN with the Wasserstein loss and a gradient penalty."""
    return OBJECTIVE
