"""Fits a generator, draws as many patients as it saw, and scores them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bench.core.errors import ContractError, NotApplicable, UsageError
from bench.core.guard import unchanged
from bench.core.job import Job
from bench.plugins.ehr.contracts import Sampler, Synthesis, Training
from bench.plugins.ehr.data.cohort import Matrix, as_matrix
from bench.plugins.ehr.stages.prepare import Split


class Generated(NamedTuple):
    rows: Matrix
    facts: Mapping[str, float]


def generate(job: Job, split: Split) -> Generated:
    rows = split.control if "control rows" in job.declared("generator").needs else split.train
    if not rows.shape[0]:
        raise NotApplicable(f"the split {job['split']} leaves no control rows")
    with unchanged("the training rows", lambda: (rows.data, rows.indices, rows.indptr)):
        sampler = job.plugin("generator")(Training(rows, job["encoding"], device=job.device), job.rng("fit"))
        drawn = draw(sampler, rows.shape[0], job.rng("sample"), split.codes, job["encoding"])
    return Generated(drawn, facts_of(sampler))


def score(job: Job, split: Split, generated: Generated) -> Any:
    return job.plugin("metric")(Synthesis(split.train, generated.rows, split.test, job.seed("score"), generated.facts))


def draw(
    sampler: Sampler, n: int, rng: np.random.Generator, codes: Sequence[str], encoding: str, **conditions: Any
) -> Matrix:
    """The sampler's rows, held against its contract."""
    if not callable(sampler):
        raise ContractError(f"a generator must return a function of (n, rng), not {type(sampler).__name__}")
    cells = sampler(n, rng, **conditions)
    try:
        rows = as_matrix(cells, codes)
    except UsageError as error:
        raise ContractError(f"in its output, {error}") from error
    if rows.shape[0] != n:
        raise ContractError(f"it was asked for {n} rows and gave {rows.shape[0]}")
    if encoding == "binary" and (rows.data > 1).any():
        raise ContractError("it gave counts above 1 for binary data")
    return rows


def facts_of(sampler: Sampler) -> dict[str, float]:
    return {name: float(value) for name, value in getattr(sampler, "facts", {}).items()}
