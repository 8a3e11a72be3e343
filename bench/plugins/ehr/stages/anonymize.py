"""Runs a defense, verifies what it claims, and scores the table that it publishes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.core.errors import ContractError
from bench.core.job import Job
from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.microdata import Microdata
from bench.plugins.ehr.data.published import Published
from bench.plugins.ehr.guarantees import verify
from bench.plugins.ehr.stages.prepare import Halves


class Anonymized(NamedTuple):
    """The subject "release"."""

    release: Release
    published: Published
    members: Microdata
    outsiders: Microdata


def anonymize(job: Job, split: Halves) -> Release:
    return apply_defense(job.plugin("defense"), split.members, job.rng("defense"))


def score(job: Job, split: Halves, release: Release) -> Any:
    return job.plugin("metric")(Anonymized(release, Published(release, *split), *split))


def apply_defense(defense: Callable[..., Any], table: Microdata, rng: np.random.Generator) -> Release:
    """Its verified release, as text and shuffled: the order of the rows would give people away."""
    own, shuffling = rng.spawn(2)
    returned = defense(replace(table, frame=table.frame.copy()), own)
    release = Release(returned) if isinstance(returned, pd.DataFrame) else returned
    if not isinstance(release, Release):
        raise ContractError(f"a defense must return a Release or a DataFrame, not {type(returned).__name__}")
    frame = release.frame
    needed = filter(None, (*table.quasi, table.sensitive, table.target, release.bucket))
    if missing := [name for name in needed if name not in frame.columns]:
        raise ContractError(f"its table lacks {', '.join(missing)}; write * to hide a column")
    if frame.empty or frame.isna().any(axis=None):
        raise ContractError("its table is empty or has missing cells; write * to hide a cell")
    if not release.synthetic and not (frame.index.is_unique and frame.index.isin(table.frame.index).all()):
        raise ContractError("its table's index must give each row's position in the input")
    release = replace(release, frame=frame.iloc[shuffling.permutation(len(frame))].astype(str))
    verify(release, table)
    return release
