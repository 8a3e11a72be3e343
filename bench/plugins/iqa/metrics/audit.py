"""Whether a model measures quality at all, and what a defense costs it on clean images."""

import math

from bench.core.declare import Measure, Score, metric
from bench.plugins.iqa.calibration import ordered_share
from bench.plugins.iqa.images import MAX_PSNR
from bench.plugins.iqa.judge import Scale
from bench.plugins.iqa.metrics.mean import mean
from bench.plugins.iqa.subjects import Audit, Sample

_NAMED = 100


@metric(on="model", better="higher", range=(0, 1))
def ordering(audit: Audit) -> Score:
    """The share of pairs of JPEG, blur or noise levels put in the right order; ignoring the image gives 0.5."""
    rows, rungs = audit.ladders.shape
    return Score(ordered_share(audit.ladders), rows * math.comb(rungs, 2))


@metric(on="sample", better="neither", range=(0, math.inf))
def left_out(sample: Sample) -> Score:
    """How many images of the set are flat or too small for the model; artifacts/left_out.jsonl says which."""
    return Score(len(sample.left_out), 1, detail=dict(sorted(sample.left_out.items())[:_NAMED]) or None)


@metric(on="model", better="neither")
def clean_shift(audit: Audit) -> Score:
    """What the defense does to a clean image's score, signed and scaled like a gain."""
    return mean(map(audit.scale.merit, audit.shifts), empty="no image has a score")


@metric(on="model", better="neither", range=(0, MAX_PSNR))
def clean_psnr(audit: Audit) -> Score:
    """PSNR of a clean image behind the defense, in dB."""
    return mean(audit.defended_psnr, empty="the defense moves pixels, so PSNR says nothing")


@metric(
    on="scale",
    better="neither",
    also={"direction": Measure("neither", (-1, 1), summary="+1 if a higher score is better, −1 if a lower one is.")},
)
def score_range(scale: Scale) -> list[Score]:
    """The range that gains are divided by: the study's or the metric's own, or else calibrated."""
    return [Score(scale.width, 1), Score(scale.sign, 1, "direction")]
