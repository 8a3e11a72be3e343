"""Known degradations: they give a metric's range and direction, and show whether it measures quality at all."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import cv2
import numpy as np

from bench.core import seeds
from bench.core.errors import ContractError, UsageError
from bench.plugins.iqa.contracts import Clip, Floats, Image, Model
from bench.plugins.iqa.datasets.photos import SIDE, photograph, photos
from bench.plugins.iqa.images import compressed, rounded
from bench.plugins.iqa.judge import Judge, Scale

JPEG_QUALITIES = (50, 20, 10)
BLUR_DEVIATIONS = (1, 2, 3)
NOISE_DEVIATIONS = (8, 16, 32)
_CLEAR_MAJORITY = 0.65


def ladders(judge: Judge, clips: Iterable[Sequence[Image] | Clip], rng: np.random.Generator) -> Floats:
    """A row of scores for each image and degradation: clean, then three ever worse levels."""
    rows = []
    for clip in clips:
        score = judge.scorer(clip, rng)
        # A reference against itself can score without bound, so the study takes JPEG 98 for the best case.
        clean = score([compressed(frame, 98) for frame in clip] if judge.model.prepare else clip)
        for degrade, levels in (
            (compressed, JPEG_QUALITIES),
            (
                lambda frame, deviation: np.asarray(cv2.GaussianBlur(frame, (0, 0), deviation), np.uint8),
                BLUR_DEVIATIONS,
            ),
            (lambda frame, deviation: rounded(rng.normal(frame, deviation)), NOISE_DEVIATIONS),
        ):
            rows.append([clean, *(score([degrade(frame, level) for frame in clip]) for level in levels)])
    return np.array(rows)


def ordered_share(scores: Floats) -> float:
    """The share of pairs within a row whose scores fall. A tie counts half, and an undefined score nothing."""
    pairs = [(better > worse) + (better == worse) / 2 for better, worse in combinations(scores.T, 2)]
    return float(np.mean(pairs))


def calibrate(model: Model) -> Scale:
    """Fills in what the model leaves open from the embedded photographs, so that it is the same for all data."""
    if not isinstance(model, Model):
        raise ContractError(f"it returned {type(model).__name__}; a model plugin returns a Model")
    if model.range and not model.range[0] < model.range[1]:
        raise UsageError(f"a model's range runs from its lowest to its highest score, not {model.range}")
    sign = -1 if model.better == "lower" else 1
    low, high = model.range or (0.0, 0.0)
    if not model.range or model.better == "auto":
        clips = [[photograph(name, max(SIDE, model.min_side))] for name in photos().images]
        scores = ladders(Judge(model), clips, seeds.stream(0, "calibration"))
        if np.isnan(scores).all():
            raise ContractError("it gave no finite score on any calibration image")
        low, high = model.range or (float(np.nanmin(scores)), float(np.nanmax(scores)))
        if model.better == "auto" and high > low:
            sign = _direction(scores)
    return Scale(sign, high - low, model.min_side, model.prepare is not None)


def _direction(scores: Floats) -> int:
    for sign in (1, -1):
        if ordered_share(sign * scores) >= _CLEAR_MAJORITY:
            return sign
    raise UsageError(
        "the model's scores neither rise nor fall clearly as images degrade, so say which way is better: "
        "--set own.better=higher or --set own.better=lower"
    )
