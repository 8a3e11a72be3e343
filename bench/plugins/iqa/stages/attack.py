"""Attacking each image, training and applying a universal perturbation, and judging either's images elsewhere."""

import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.core.errors import NotApplicable, UsageError
from bench.core.job import Job
from bench.plugins.iqa.contracts import LINF, Clip, Tile
from bench.plugins.iqa.judge import Scale, too_small
from bench.plugins.iqa.perturbation import Perturbation
from bench.plugins.iqa.stages.prepare import build_judge
from bench.plugins.iqa.subjects import Attacked, Sample
from bench.plugins.iqa.threats import budget_for
from bench.plugins.iqa.training import train_tile
from bench.plugins.iqa.trial import Referee, Trial


@dataclass(frozen=True)
class Run:
    """One seed's trials. `sample` holds the images that were chosen, scored or not."""

    trials: dict[str, Trial]
    sample: Sample
    scale: Scale


@dataclass(frozen=True)
class Trained:
    """`seen` has a digest of every frame that the tile was trained on."""

    tile: Tile
    seen: set[str]


def attack(job: Job, sample: Sample, scale: Scale) -> Run:
    if any(len(clip) > 1 for clip in sample.clips.values()):
        raise NotApplicable("it attacks one still image; video takes a universal perturbation")
    threat = job.declared("attack").threat or LINF
    method, budget, limit = job.plugin("attack"), budget_for(threat, job.values), int(job["limit"])
    return _run(
        job, sample, scale, lambda name, referee: referee.run(method, threat, budget, limit, job.rng("attack", name))
    )


def train(job: Job, sample: Sample, scale: Scale) -> Trained:
    clips = list(sample.clips.values())
    judge, budget = build_judge(job, job["jpeg"]), budget_for(LINF, job.values)
    streams = job.rng("train"), job.rng("defense", "train")
    tile, _ = train_tile(job.plugin("attack"), clips, judge, scale, budget, int(job["limit"]), *streams)
    return Trained(tile, _digests(clips))


def apply(job: Job, trained: Trained, sample: Sample, scale: Scale) -> Run:
    shared = [name for name, clip in sample.clips.items() if trained.seen & _digests([clip])]
    if shared or job["training"] == job["dataset"]:
        raise UsageError(
            f"{job['dataset']} and the training set {job['training']} share {shared[0] if shared else 'their images'}; "
            "a universal perturbation is scored only on images that it was not trained on"
        )
    lay = Perturbation(trained.tile).applier(job["amplitude"])
    return _run(job, sample, scale, lambda name, referee: referee.judge(np.stack(list(map(lay, sample.clips[name])))))


def replay(job: Job, attacked: Run, scale: Scale) -> Run:
    trials = attacked.trials
    fitting = {
        name: trial.original for name, trial in trials.items() if not too_small(trial.original.shape, scale.min_side)
    }
    run = _run(
        job, replace(attacked.sample, clips=fitting), scale, lambda name, referee: referee.judge(trials[name].attacked)
    )
    return replace(run, sample=attacked.sample)


def score_attack(job: Job, runs: list[Run]) -> Any:
    return job.plugin("metric")(
        Attacked(
            trials=[entry for run in runs for entry in run.trials.items()],
            unscored=[name for run in runs for name in run.sample.clips if name not in run.trials],
            scale=runs[0].scale,
            limit=int(job["limit"]),
            success=job["success"],
            opinions={name: opinion for run in runs for name, opinion in run.sample.opinions.items()},
            credit=runs[0].sample.credit,
        )
    )


def _run(job: Job, sample: Sample, scale: Scale, work: Callable[[str, Referee], Trial]) -> Run:
    judge = build_judge(job, job["jpeg"])
    trials = {}
    for name, clip in sample.clips.items():
        referee = Referee(clip, judge.scorer(clip, job.rng("defense", name)), scale)
        if not math.isnan(referee.before):
            trials[name] = work(name, referee)
    if not trials:
        raise NotApplicable(f"the model can score none of the clean images {', '.join(sample.clips)}".strip())
    return Run(trials, sample, scale)


def _digests(clips: Iterable[Clip]) -> set[str]:
    return {hashlib.sha256(frame.tobytes()).hexdigest() for clip in clips for frame in clip}
