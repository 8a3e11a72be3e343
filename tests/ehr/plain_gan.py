"""medGAN's losses as the papers write them, on dense rows: the reference for correctness and for speed."""

import torch
from torch import nn


def plain_discriminator(discriminator):
    """A dense network with the same weights."""
    first = nn.Linear(2 * len(discriminator.of_row), discriminator.of_row.shape[1])
    first.weight.data = torch.cat([discriminator.of_row, discriminator.of_mean]).detach().T.contiguous()
    first.bias.data = discriminator.bias.detach().clone()
    return nn.Sequential(first, discriminator.rest)


def judge(network, rows):
    return network(torch.cat([rows, rows.mean(0).expand_as(rows)], 1))


def discriminator_loss(variant, network, real, fake):
    if variant != "medgan-w":
        on_real, on_fake = judge(network, real).sigmoid(), judge(network, fake).sigmoid()
        return -(on_real + 1e-12).log().mean() - (1 - on_fake + 1e-12).log().mean()
    share = torch.rand(())
    mixed = (share * real + (1 - share) * fake).requires_grad_()
    (gradient,) = torch.autograd.grad(judge(network, mixed).sum(), mixed, create_graph=True)
    return judge(network, fake).mean() - judge(network, real).mean() + 10 * ((gradient.norm(dim=1) - 1) ** 2).mean()


def generator_loss(variant, network, fake):
    if variant == "medgan-w":
        return -judge(network, fake).mean()
    chance = judge(network, fake).sigmoid()
    if variant == "medgan":
        return -(chance + 1e-12).log().mean()
    return 0.5 * (((chance + 1e-12).log() - (1 - chance + 1e-12).log()) ** 2).mean()
