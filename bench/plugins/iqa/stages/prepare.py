"""Loading images, calibrating a model, and choosing each seed's images."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from bench.core import seeds
from bench.core.errors import ContractError, NotApplicable, UsageError
from bench.core.job import Job
from bench.plugins.iqa.calibration import calibrate
from bench.plugins.iqa.contracts import GEOMETRY, Clip, ImageSet, Model
from bench.plugins.iqa.images import as_image, centre, is_flat, read_image
from bench.plugins.iqa.judge import FLAT, Judge, Scale, too_small
from bench.plugins.iqa.loading import load_model
from bench.plugins.iqa.subjects import Sample


class Facts(NamedTuple):
    shape: tuple[int, ...]
    flat: bool


def load(job: Job) -> ImageSet:
    images = job.plugin("dataset")()
    if not (isinstance(images, ImageSet) and images.images):
        raise ContractError("a data set plugin returns an ImageSet with at least one image")
    return images


def scale(job: Job) -> Scale:
    return calibrate(build_model(job))


def survey(job: Job, images: ImageSet) -> dict[str, Facts]:
    """Reads every image, so that a bad file is found before any query is spent."""
    return {name: _facts(clip_of(images, name, job["side"])) for name in shuffled(images)}


def sample(job: Job, data: ImageSet, survey: dict[str, Facts], scale: Scale) -> Sample:
    """Seeds take successive runs of one fixed order, so they share no image until the set is used up."""
    problems = {name: too_small(facts.shape, scale.min_side) or FLAT * facts.flat for name, facts in survey.items()}
    usable = [name for name, problem in problems.items() if not problem]
    left_out = {name: problem for name, problem in problems.items() if problem}
    if not usable:
        name, problem = next(iter(left_out.items()))
        raise NotApplicable(f"model {job['model']!r} can take no image of {job['dataset']}; {name}: {problem}")
    count = min(job["images"], len(usable))
    names = [usable[(job["seed"] * count + n) % len(usable)] for n in range(count)]
    clips = {name: clip_of(data, name, job["side"]) for name in names}
    return Sample(clips, left_out, {name: data.opinions[name] for name in names if name in data.opinions}, data.credit)


def describe(images: ImageSet) -> dict[str, Any]:
    facts = {name: _facts(clip_of(images, name)) for name in images.images}
    sizes = Counter(f"{one.shape[2]}×{one.shape[1]}" for one in facts.values())
    return {
        "images": len(facts),
        "frames": sum(one.shape[0] for one in facts.values()),
        "sizes": dict(sizes.most_common()),
        "flat": [name for name, one in facts.items() if one.flat],
        "opinion_scores": len(images.opinions),
        "passed_over": len(images.passed_over),
        "passed_over_files": list(images.passed_over),
    }


def shuffled(images: ImageSet) -> list[str]:
    return sorted(images.images, key=lambda name: seeds.derive(0, "order", name))


def clip_of(images: ImageSet, name: str, side: int = 0) -> Clip:
    given = images.images[name]
    if isinstance(given, Path):
        return centre(read_image(given), side)[None]
    try:
        return centre(np.stack([as_image(frame) for frame in (given if np.ndim(given) == 4 else [given])]), side)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from error


def build_model(job: Job) -> Model:
    # OpenCV has its own pool of threads, which the workers' limit does not reach.
    cv2.setNumThreads(1)
    return load_model(job.plugin("model"), job.device)


def build_judge(job: Job, jpeg: int) -> Judge:
    defense = None if job["defense"] == "none" else job.plugin("defense")
    return Judge(build_model(job), defense, GEOMETRY in job.declared("defense").gives, jpeg)


def _facts(clip: Clip) -> Facts:
    return Facts(clip.shape, any(map(is_flat, clip)))
