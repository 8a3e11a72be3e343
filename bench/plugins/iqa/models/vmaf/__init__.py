"""Netflix's VMAF 0.6.1. It is computed here because libraries do the reference's part again for every query."""

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

import cv2
import numpy as np

from bench.core.declare import declare
from bench.plugins.iqa.contracts import Floats, Image, Model
from bench.plugins.iqa.models.vmaf import detail, fidelity
from bench.plugins.iqa.sources import github, weights

REGRESSOR = weights(
    "vmaf_v0.6.1.json",
    "5950d61fa1f861bd45d8149d80539ed9f3376cfc2495b8f0fa8e9f57cb131ee3",
    github("Netflix/vmaf", "model/vmaf_v0.6.1.json"),
)
_STUDIO_LUMA = np.array([65.481, 128.553, 24.966], np.float32) / 255


class _Reference(NamedTuple):
    details: list[detail.Level]
    information: list[fidelity.Level]
    smoothed: Floats


@declare(files=[REGRESSOR])
def vmaf() -> Model:
    """VMAF on BT.601 studio-range luma, not clipped at 100. Full reference; higher is better."""
    return _model(100.0, (-33.136, 97.986))


@declare(files=[REGRESSOR])
def vmaf_neg() -> Model:
    """VMAF NEG, which gives no credit for enhancement. Full reference; higher is better."""
    return _model(1.0, (-35.898, 97.428))


def luma(image: Image) -> Floats:
    """Less 128, which keeps squares exact enough in single precision."""
    return np.rint(image.reshape(-1, 3).astype(np.float32) @ _STUDIO_LUMA).reshape(image.shape[:2]) - 112


def _model(enhancement: float, bounds: tuple[float, float]) -> Model:
    """`enhancement` is the largest gain of contrast that earns credit."""
    predict = _regressor()

    def video(pairs: Iterable[tuple[Image, _Reference]]) -> float:
        rows, previous = [], None
        for image, reference in pairs:
            values = luma(image)
            motion = 0.0 if previous is None else cv2.norm(previous, reference.smoothed, cv2.NORM_L1) / values.size
            kept = detail.kept(values, reference.details, enhancement)
            rows.append([kept, motion, *fidelity.kept(values, reference.information, enhancement)])
            previous = reference.smoothed
        features = np.array(rows)
        # A frame's motion is the lesser of its change from the last frame and to the next.
        features[:-1, 1] = np.minimum(features[:-1, 1], features[1:, 1])
        return float(np.mean(list(map(predict, features))))

    return Model(lambda *pair: video([pair]), "higher", bounds, min_side=64, prepare=_prepare, video=video)


def _prepare(reference: Image) -> _Reference:
    values = luma(reference)
    smoothed = cv2.GaussianBlur(detail.padded(values, 2), (5, 5), 1, borderType=cv2.BORDER_REFLECT)[2:, 2:]
    return _Reference(detail.prepare(values), fidelity.prepare(values), np.asarray(smoothed, np.float32))


def _regressor() -> Callable[[Floats], float]:
    """The published support-vector regressor, which is stored in LIBSVM's text format."""
    stored = json.loads(REGRESSOR.fetch().read_bytes())["model_dict"]
    header, _, body = stored["model"].partition("\nSV\n")
    settings = dict(map(str.split, header.splitlines()))
    gamma, rho = float(settings["gamma"]), float(settings["rho"])
    rows = [dict(entry.split(":") for entry in f"0:{line}".split()) for line in body.splitlines()]
    table = np.array([[row.get(str(column), 0) for column in range(7)] for row in rows], float)
    slopes, intercepts = np.array(stored["slopes"]), np.array(stored["intercepts"])

    def predict(features: Floats) -> float:
        distances = np.square(slopes[1:] * features + intercepts[1:] - table[:, 1:]).sum(axis=1)
        return float((np.exp(-gamma * distances) @ table[:, 0] - rho - intercepts[0]) / slopes[0])

    return predict
