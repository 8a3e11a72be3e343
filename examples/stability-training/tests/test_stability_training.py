from functools import partial

import torch
from stability_training import stability_training

import bench
from bench.plugins import graph


def test_it_keeps_its_contract():
    bench.check("stability-training")


def test_noise_moves_its_answers_less_than_the_plain_models():
    data = graph.load("digits")
    noise = 0.1 * torch.randn(data.x.shape, generator=torch.Generator().manual_seed(0))

    def moved(defense):
        model = graph.train(data, "gcn(epochs=40, lr=0.02)", defense)
        return (model(data.x, data.edge_index).exp() - model(data.x + noise, data.edge_index).exp()).abs().mean()

    assert moved(partial(stability_training, weight=20)) < 0.8 * moved("none")
