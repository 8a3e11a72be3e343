"""A model on clean and degraded images, with and without its defense."""

import math
from dataclasses import replace
from typing import Any

from bench.core import seeds
from bench.core.errors import NotApplicable
from bench.core.job import Job
from bench.plugins.iqa.calibration import ladders
from bench.plugins.iqa.contracts import ImageSet
from bench.plugins.iqa.images import decibels, mean_squared_error
from bench.plugins.iqa.judge import Scale, too_small
from bench.plugins.iqa.stages.prepare import build_judge, clip_of, shuffled
from bench.plugins.iqa.subjects import NO_OPINIONS, Audit, Rated, Sample


def audit(job: Job, sample: Sample, scale: Scale) -> Audit:
    judge, rng = build_judge(job, job["jpeg"]), job.rng("defense")
    clips = list(sample.clips.values())
    bare = replace(judge, defense=None, geometric=False)
    shifts = [judge.scorer(clip, rng)(clip) - bare.scorer(clip, rng)(clip) if judge.defense else 0.0 for clip in clips]
    frames = [] if judge.geometric else [frame for clip in clips for frame in clip]
    return Audit(
        ladders=scale.sign * ladders(replace(judge, jpeg=0), clips, job.rng("degradations")),
        shifts=[shift for shift in shifts if not math.isnan(shift)],
        defended_psnr=[decibels(mean_squared_error(frame, judge.defend(frame, rng))) for frame in frames],
        scale=scale,
    )


def rate(job: Job, data: ImageSet, scale: Scale) -> Rated:
    if not data.opinions or scale.full_reference:
        raise NotApplicable(NO_OPINIONS)
    judge = build_judge(job, 0)
    scores = {}
    for name in [name for name in shuffled(data) if name in data.opinions][: job["rated_images"]]:
        clip = clip_of(data, name, job["side"])
        if not too_small(clip.shape, scale.min_side):
            scores[name] = scale.sign * judge.scorer(clip, seeds.stream(0, "defense", name))(clip)
    names = [name for name, score in scores.items() if not math.isnan(score)]
    return Rated([scores[name] for name in names], [data.opinions[name] for name in names])


def score_subject(job: Job, subject: object) -> Any:
    return job.plugin("metric")(subject)
