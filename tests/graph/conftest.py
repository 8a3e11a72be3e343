from functools import cache, partial

import pytest
import torch

from bench.plugins import graph
from bench.plugins.graph.defenses.jaccard import jaccard
from bench.plugins.graph.models.gcn import gcn
from tests.graph.samples import awkward_graph

DEFENSES = {
    "none": "none",
    "jaccard": partial(jaccard, threshold=0.2),
    "jaccard-light": "jaccard-light",
    "adv-training": "adv-training",
    "gnnguard": "gnnguard",
}


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def data():
    return awkward_graph()


@pytest.fixture(scope="session")
def trained(data):
    return cache(lambda defense: graph.train(data, partial(gcn, epochs=40, lr=0.01), DEFENSES[defense]))


@pytest.fixture(params=DEFENSES)
def model(request, trained):
    return trained(request.param)
