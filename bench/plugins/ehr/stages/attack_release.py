"""Attacks on an anonymised table. The attack proposes; the truth is known only here."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.core.errors import ContractError, NotApplicable
from bench.core.job import Job
from bench.plugins.ehr.contracts import Release, Successes
from bench.plugins.ehr.data.cohort import Indices
from bench.plugins.ehr.data.microdata import Microdata
from bench.plugins.ehr.data.published import Published
from bench.plugins.ehr.stages.prepare import Halves


def linkage(job: Job, split: Halves, release: Release) -> Successes:
    if release.synthetic:
        raise NotApplicable("no row of a synthetic table belongs to a person")
    people = split.members.frame[list(split.members.quasi)].head(job["targets"])
    rows = _positions(job.plugin("attack")(Published(release, *split), people, job.rng("attack")), len(release.frame))
    if len(rows) != len(people):
        raise ContractError(f"it must name a row for each of the {len(people)} people")
    return Successes(release.frame.index.to_numpy()[rows] == people.index.to_numpy())


def inference(job: Job, split: Halves, release: Release) -> Successes:
    table, rng = split.members, job.rng("attack")
    if not table.sensitive:
        raise NotApplicable("the table has no sensitive column")
    people = pd.concat([half.frame.head(job["targets"]) for half in split])
    order = rng.permutation(len(people))
    known = people[list(table.quasi)].iloc[order].reset_index(drop=True)
    guesses = np.asarray(job.plugin("attack")(Published(release, *split), known, rng))
    if guesses.shape != order.shape:
        raise ContractError(f"it must guess a value for each of the {len(order)} people")
    return Successes(*np.split(guesses[np.argsort(order)] == people[table.sensitive].to_numpy(), 2))


def singling_out(job: Job, split: Halves, release: Release) -> Successes:
    published = Published(release, *split)
    rows = _positions(job.plugin("attack")(published, job["targets"], job.rng("attack")), len(published))
    if not 0 < len(np.unique(rows)) == len(rows) <= job["targets"]:
        raise ContractError(f"it must name between 1 and {job['targets']} distinct rows")
    return Successes(*(_isolates(published, rows, half) for half in split))


def _isolates(published: Published, rows: Indices, table: Microdata) -> NDArray[np.bool_]:
    """Whether exactly one person fits each row's quasi-identifiers and secret. Sets of people are bit masks."""
    fitting = np.full((len(rows), (len(table) + 7) // 8), 255, np.uint8)
    for name in filter(None, (*table.quasi, table.sensitive)):
        column = published.columns[name]
        labels, which = np.unique(column.label_of_row[rows], return_inverse=True)
        fitting &= np.packbits(column.covers[labels].take(column.positions(table.frame[name]), axis=1), axis=1)[which]
    return np.bitwise_count(fitting).sum(axis=1) == 1


def _positions(returned: Any, rows: int) -> Indices:
    positions = np.asarray(returned)
    if positions.ndim != 1 or positions.dtype.kind not in "iu" or ((positions < 0) | (positions >= rows)).any():
        raise ContractError(f"it must return positions of published rows, from 0 to {rows - 1}")
    return positions
