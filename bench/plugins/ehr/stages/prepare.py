"""Loads a data set and splits it by patient."""

from typing import Any, NamedTuple

import numpy as np

from bench.core.errors import ContractError, NotApplicable, UsageError
from bench.core.job import Job
from bench.plugins.ehr.data.cohort import Cohort, Indices, Matrix
from bench.plugins.ehr.data.microdata import Microdata

LEAST_PATIENTS = 10


class Split(NamedTuple):
    """Generators see `train`. `control` is as large, for `holdout` to emit; attacks' outsiders come from `test`."""

    train: Matrix
    control: Matrix
    test: Matrix
    codes: tuple[str, ...]


class Halves(NamedTuple):
    """`members` are anonymised. `outsiders` test the analyst's model, and show what attacks achieve by chance."""

    members: Microdata
    outsiders: Microdata


def load(job: Job) -> Cohort | Microdata:
    data = job.plugin("dataset")()
    if not isinstance(data, Cohort | Microdata):
        raise ContractError(f"a data set must return a Cohort or Microdata, not {type(data).__name__}")
    if len(data) < LEAST_PATIENTS:
        raise UsageError(f"{job['dataset']} has {len(data)} patients, and a split needs {LEAST_PATIENTS}")
    return data


def split_cohort(job: Job, data: Cohort | Microdata) -> Split:
    if not isinstance(data, Cohort):
        raise NotApplicable(f"{job['dataset']} is a table without codes")
    order = _shuffled(job, len(data))
    two_fifths = len(order) * 2 // 5
    first = two_fifths if job["split"] == "2:2:1" else 2 * two_fifths
    matrix = data.matrix(job["encoding"])
    train, control, test = (matrix[part] for part in np.split(order, [first, 2 * two_fifths]))
    return Split(train, control, test, data.codes)


def split_table(job: Job, data: Cohort | Microdata) -> Halves:
    table = data if isinstance(data, Microdata) else data.table
    if table is None:
        raise NotApplicable(f"{job['dataset']} has no quasi-identifiers; for a file, set file.quasi")
    order = _shuffled(job, len(table))
    half = len(order) // 2
    return Halves(table.take(order[:half]), table.take(order[half : 2 * half]))


def score_attack(job: Job, attacked: object) -> Any:
    return job.plugin("metric")(attacked)


def _shuffled(job: Job, count: int) -> Indices:
    if 0 < job["patients"] < LEAST_PATIENTS:
        raise UsageError(f"patients must be 0, for all, or at least {LEAST_PATIENTS}")
    return job.rng("split").permutation(count)[: job["patients"] or None]
