"""The stand-in card refuses what a real one refuses, and allows what it allows."""

import copy

import numpy as np
import pytest
import torch

from tests import fake_device


@pytest.fixture
def ones():
    with fake_device.card():
        yield torch.ones(3, device="cuda")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda ones: ones + torch.ones(3),
        lambda ones: torch.cat([ones[:1] * 2, torch.ones(3)]),
        lambda ones: torch.nn.Linear(3, 1)(ones),
        lambda ones: torch.ones(3)[ones.long()],
        lambda ones: ones.sum().numpy(),
        lambda ones: np.asarray(ones),
        lambda ones: torch.eye(3).to_sparse_csr() @ ones,
        lambda ones: torch.rand(3, device=ones.device, generator=torch.Generator()),
        lambda ones: torch.rand(3, generator=torch.Generator("cuda")),
    ],
)
def test_mistakes_are_refused(ones, mistake):
    with pytest.raises((RuntimeError, TypeError), match=r"device"):
        mistake(ones)


def test_moves_copy_and_results_stay_on_the_card(ones):
    home = torch.arange(3.0)
    for moved in (home.to("cuda"), home.cuda(), home.to(ones), torch.as_tensor(home.numpy(), device="cuda")):
        assert moved.add_(ones).mul(torch.tensor(2))[torch.tensor([2])].cpu().numpy() == [6]
    assert home.numpy().tolist() == [0, 1, 2]
    assert (torch.eye(3).to_sparse_csr().to("cuda") @ ones).is_cuda
    assert torch.rand(3, device="cuda", generator=torch.Generator("cuda").manual_seed(0)).device == ones.device
    assert torch.nn.Parameter(ones).is_cuda
    assert torch.vmap(torch.sin)(ones).is_cuda


def test_training_gives_the_cpus_result():
    start = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))

    def trained(device):
        network = copy.deepcopy(start).to(device)
        optimiser = torch.optim.Adam(network.parameters(), 0.1)
        for _ in range(3):
            network(torch.eye(3, device=device))[0].sum().backward()
            optimiser.step()
        assert network[0].weight.grad.device.type == device
        return network[1].weight.detach().cpu()

    with fake_device.card() as card:
        found = trained("cuda")
    assert card.calls["linear"] == 3
    assert torch.allclose(found, trained("cpu"))
