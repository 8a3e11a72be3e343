"""The study's further metrics that pyiqa provides. pyiqa is for noncommercial use, and fetches its own weights.

Its scales can differ from the study's (DB-CNN gives 0–1 in place of 27–84), so every range is calibrated.
"""

import pyiqa

from bench.core.errors import Unavailable
from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.models.networks import as_batch


def pyiqa_metric(name: str = "musiq", min_side: int = 224) -> Model:
    """Any metric of pyiqa, by its name there."""
    try:
        network = pyiqa.create_metric(name, device="cpu")
    except OSError as error:
        raise Unavailable(f"pyiqa could not get the weights of {name} ({error})") from error

    def score(image: Image, *reference: object) -> float:
        return float(network(as_batch(image), *reference))

    prepare = as_batch if network.metric_mode == "FR" else None
    return Model(score, "lower" if network.lower_better else "higher", min_side=min_side, prepare=prepare)


def paq2piq() -> Model:
    """PaQ-2-PiQ, through pyiqa. No reference."""
    return pyiqa_metric("paq2piq")


def maniqa() -> Model:
    """MANIQA, through pyiqa. No reference."""
    return pyiqa_metric("maniqa")


def dbcnn() -> Model:
    """DB-CNN, through pyiqa. No reference."""
    return pyiqa_metric("dbcnn")


def unique() -> Model:
    """UNIQUE, through pyiqa. No reference."""
    return pyiqa_metric("unique")


def topiq() -> Model:
    """TOPIQ, through pyiqa. No reference."""
    return pyiqa_metric("topiq_nr")


def ahiq() -> Model:
    """AHIQ, through pyiqa. Full reference."""
    return pyiqa_metric("ahiq")


def pieapp() -> Model:
    """PieAPP, through pyiqa. Full reference."""
    return pyiqa_metric("pieapp")
