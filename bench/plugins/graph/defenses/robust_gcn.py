"""Zhu et al., Robust Graph Convolutional Networks Against Adversarial Attacks (KDD 2019)."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import PLAIN, FieldsOnly, Overlay
from bench.plugins.graph.defenses.convolutions import convolutions_of
from bench.plugins.graph.models.gcn import normalised
from bench.plugins.graph.models.parameters import Decay, Rate
from bench.plugins.graph.training import Recipe, Training

_TINY = 1e-8


def robust_gcn(
    recipe: Recipe,
    *,
    gamma: Annotated[float, (0, 100)] = 1.0,
    divergence: Decay = 5e-4,
    decay: Decay = 5e-4,
    dropout: Annotated[float, (0, 0.99)] = 0.6,
    lr: Rate = 0.01,
) -> Recipe:
    """Hold each node as a Gaussian, and weigh a neighbour down by its variance.

    The layers and penalties are DeepRobust's. It draws the output in evaluation too; this takes the mean.
    Dropout acts on the hidden layers alone.
    """
    convs = convolutions_of(recipe)
    network = RobustGCN([convs[0].in_channels, *(conv.out_channels for conv in convs)], gamma, dropout)

    def loss(training: Training) -> Tensor:
        mean, variance = network.gaussians(training.features @ network.projection())
        # From the standard normal distribution, less a constant.
        kl = 0.5 * (mean.square() + variance - (variance + _TINY).log()).mean(dim=1).sum()
        return training.loss() + divergence * kl + decay * network.projection().square().sum()

    return replace(recipe, network=network, loss=loss, lr=lr)


class RobustGCN(FieldsOnly):
    """A layer's output has the means in its first half of columns, and the variances in the second."""

    def __init__(self, widths: list[int], gamma: float, dropout: float) -> None:
        super().__init__(len(widths) - 1)
        self.means, self.variances = (
            nn.ParameterList(nn.init.xavier_uniform_(torch.empty(shape)) for shape in pairwise(widths))
            for _ in range(2)
        )
        self.gamma, self.dropout = gamma, dropout

    def projection(self) -> Tensor:
        return torch.cat([self.means[0], self.variances[0]], dim=1)

    def gaussians(self, projected: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = projected.chunk(2, dim=1)
        return functional.elu(mean), variance.relu()

    def outputs(self, fields: Fields, projected: Tensor, overlay: Overlay = PLAIN) -> list[Tensor]:
        outputs: list[Tensor] = []
        matrix = None
        for depth in range(self.hops):
            if depth:
                mean, variance = functional.dropout(outputs[-1], self.dropout, self.training).chunk(2, dim=1)
                projected = torch.cat([mean @ self.means[depth], variance @ self.variances[depth]], dim=1)
            mean, variance = self.gaussians(projected)
            attention = (-self.gamma * variance).exp()
            matrix = normalised(fields, depth, overlay, matrix)
            mean = overlay.masked(matrix, depth) @ (mean * attention)
            variance = overlay.masked(matrix.scaled(matrix.values), depth) @ (variance * attention.square())
            outputs.append(torch.cat([mean, variance], dim=1))
        outputs[-1] = mean + torch.randn_like(mean) * (variance + _TINY).sqrt() if self.training else mean
        return outputs
