"""`--device cuda` on a stand-in card."""

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import bench
from bench.cli import main
from bench.core.errors import UsageError
from bench.plugins import iqa
from bench.plugins.iqa.batches import batches
from bench.plugins.iqa.images import compressed, encode
from tests import fake_device


@pytest.mark.filterwarnings("ignore:PyTorch was compiled without cuDNN")
@pytest.mark.parametrize("name", ["eonss", "cnniqa", "vsfa", "mdtvsfa", "clip-iqa", "lpips-vgg", "dists"])
def test_a_batch_on_the_card_gives_the_cpus_scores(model, photo, name):
    def scores(loaded):
        side = max(loaded.min_side, 70 if name == "cnniqa" else 0)
        clean = [photo[-side:, shift : shift + side] for shift in (0, 9, 18)] + [photo[: side + 1, :side]]
        frames = [(compressed(one, 20), *([loaded.prepare(one)] if loaded.prepare else [])) for one in clean]
        return [*loaded.each(frames), loaded.video(frames[:3]) if loaded.video else 0]

    expected = scores(model(name))
    with fake_device.card() as card:
        assert scores(model(name, "cuda")) == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert card.calls["conv2d"]


@pytest.mark.parametrize(("attack", "batches_asked"), [("nes", 2), ("parsimonious", 3), ("gamma-unsharp", 2)])
def test_attacks_fill_batches(model, photo, attack, batches_asked):
    with fake_device.card() as card:
        loaded = iqa.Model(**vars(model("eonss", "cuda")) | {"range": (0, 1)})
        trial = iqa.attack(photo, loaded, attack, limit=40, set={"nes.step": 1.0} if attack == "nes" else {})
    # The network has eleven convolutions, and the harness scores three images of its own.
    assert (trial.queries, card.calls["conv2d"] / 11) == (40, 3 + batches_asked)


def test_batches_follow_the_allowance_and_the_sizes():
    images = [np.zeros((side, side, 3)) for side in (2, 2, 2, 4, 4, 2)]
    assert list(map(len, batches(images, np.asarray, pixels=9))) == [2, 1, 1, 1, 1]


@pytest.mark.filterwarnings("ignore:.* rows ")
def test_a_suite_runs_a_model_on_the_card(tmp_path, monkeypatch, iqa_data):
    def gains(device):
        return bench.run(suite, jobs=1, out=tmp_path / device, device=device).value.tolist()

    suite = tmp_path / "suite.toml"
    suite.write_text(
        """
        domain = "iqa"
        seeds = 1
        offers = ["a training set"]
        set = {images = 1, training_images = 3}
        [axes]
        dataset = "photos"
        training = "photos-train"
        model = "eonss"
        attack = "uap-square"
        limit = 3
        metric = "gain"
        """
    )
    expected = gains("cpu")
    fake_device.in_workers(monkeypatch, tmp_path)
    assert gains("cuda") == pytest.approx(expected, abs=1e-6)
    assert fake_device.NAME in (tmp_path / "cuda" / "run.json").read_text()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_the_commands_move_a_checkpoint_to_the_card(tmp_path, monkeypatch, small):
    monkeypatch.chdir(tmp_path)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1), torch.nn.AdaptiveAvgPool2d(1))
    torch.jit.save(torch.jit.trace(network, torch.zeros(1, 3, 4, 4)), "net.pt")
    (tmp_path / "a.png").write_bytes(encode(small, "PNG"))
    command = ["iqa", "score", "a.png", "--model", "net.pt"]
    with fake_device.card() as card:
        found = CliRunner().invoke(main, [*command, "--device", "cuda"], catch_exceptions=False)
    assert card.calls["div_"]
    assert (found.exit_code, found.stdout) == (0, CliRunner().invoke(main, command).stdout)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a card")
def test_a_missing_card_is_refused(small):
    with pytest.raises(UsageError, match="no cuda device can be used"):
        iqa.score(small, "piqe", device="cuda")
