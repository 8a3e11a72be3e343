"""The study's further metrics that pyiqa provides. pyiqa is for noncommercial use, and fetches its own weights."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from unittest import mock

import pyiqa
from torch import Tensor

from bench.core.data import is_offline
from bench.core.errors import Unavailable, unknown
from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.models.networks import as_batch


def pyiqa_metric(device: str, name: str = "musiq", min_side: int = 224) -> Model:
    """Any metric of pyiqa, by its name there."""
    if name not in (names := pyiqa.list_models()):
        raise unknown("metric of pyiqa", name, names)
    # It reports on standard output, where it would spoil the JSON of a command.
    try:
        with _offline() if is_offline() else nullcontext(), redirect_stdout(sys.stderr):
            network = pyiqa.create_metric(name, device=device)
    except OSError as error:
        raise Unavailable(f"pyiqa could not get the weights of {name} ({error})") from error

    def tensor(image: Image) -> Tensor:
        return as_batch([image], device).contiguous()

    def score(image: Image, *reference: Tensor) -> float:
        return float(network(tensor(image), *reference))

    prepare = tensor if network.metric_mode == "FR" else None
    return Model(score, "lower" if network.lower_better else "higher", min_side=min_side, prepare=prepare)


@contextmanager
def _offline() -> Iterator[None]:
    """pyiqa downloads through the model hub's client and through torch, which has no switch for it."""
    with (
        mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", True),
        mock.patch("socket.getaddrinfo", side_effect=OSError("BENCH_OFFLINE is set")),
    ):
        yield


def paq2piq(device: str) -> Model:
    """PaQ-2-PiQ, through pyiqa. No reference."""
    return replace(pyiqa_metric(device, "paq2piq"), range=(58.38, 84.171))


def maniqa(device: str) -> Model:
    """MANIQA, through pyiqa. No reference."""
    return replace(pyiqa_metric(device, "maniqa"), range=(0.0, 1.0))


def dbcnn(device: str) -> Model:
    """DB-CNN, through pyiqa. No reference.

    pyiqa's weights give 0–1 where the study's gave 27–84, so its range is calibrated.
    """
    return pyiqa_metric(device, "dbcnn")


def unique(device: str) -> Model:
    """UNIQUE, through pyiqa. No reference."""
    return replace(pyiqa_metric(device, "unique"), range=(-2.657, 2.196))


def topiq(device: str) -> Model:
    """TOPIQ, through pyiqa. No reference."""
    return replace(pyiqa_metric(device, "topiq_nr"), range=(0.215, 0.822))


def ahiq(device: str) -> Model:
    """AHIQ, through pyiqa. Full reference."""
    return replace(pyiqa_metric(device, "ahiq"), range=(-1.497, 0.786))


def pieapp(device: str) -> Model:
    """PieAPP, through pyiqa. Full reference."""
    return replace(pyiqa_metric(device, "pieapp"), range=(0.0, 4.921))
