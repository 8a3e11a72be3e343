"""Attacks on synthetic patients. The attack proposes; who was a member is known only here."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bench.core.errors import ContractError, NotApplicable, UsageError
from bench.core.job import Job
from bench.plugins.ehr.contracts import Guesses, Membership, Proximity
from bench.plugins.ehr.data.cohort import Floats, Indices, Matrix, as_matrix, binary
from bench.plugins.ehr.stages.generate import Generated
from bench.plugins.ehr.stages.prepare import Split


def membership(job: Job, split: Split, generated: Generated) -> Membership:
    attack, count = job.plugin("attack"), job["membership_targets"]
    return infer_membership(attack, generated.rows, split.train, split.test, count, job.rng("targets"))


def infer_membership(
    attack: Callable[..., Any], synthetic: Matrix, train: Matrix, test: Matrix, count: int, rng: np.random.Generator
) -> Membership:
    """Scores for `count` training patients and as many others, in the order of `train` and `test`."""
    targets, order = _targets(train, test, count, rng)
    scores = _numbers(attack(synthetic, targets, rng), len(order))[np.argsort(order)]
    return Membership(*np.split(scores, 2))


def attributes(job: Job, split: Split, generated: Generated) -> Guesses:
    rng = job.rng("targets")
    targets, order = _targets(split.train, split.test, job["targets"], rng)
    codes = len(split.codes)
    if codes < 2:
        raise NotApplicable("one code cannot be both known and hidden")
    cut = min(max(round(job["known_share"] * codes), 1), codes - 1)
    known, hidden = map(np.sort, np.split(rng.permutation(codes), [cut]))
    returned = job.plugin("attack")(generated.rows, targets[:, known], known, rng)
    try:
        guessed = as_matrix(returned, split.codes)
    except UsageError as error:
        raise ContractError(f"in its guesses, {error}") from error
    if guessed.shape != targets.shape:
        raise ContractError(f"it must guess a row for each of the {len(order)} targets")
    return Guesses(binary(guessed[:, hidden]), binary(targets[:, hidden]), order < len(order) // 2)


def proximity(job: Job, split: Split, generated: Generated) -> Proximity:
    rng = job.rng("targets")
    sample = generated.rows[rng.permutation(generated.rows.shape[0])[: job["targets"]]]
    # A larger side would be closer by chance.
    size = min(split.train.shape[0], split.test.shape[0])
    attack = job.plugin("attack")
    return Proximity(
        *(_numbers(attack(sample, side[:size], rng), sample.shape[0]) for side in (split.train, split.test))
    )


def _targets(train: Matrix, test: Matrix, count: int, rng: np.random.Generator) -> tuple[Matrix, Indices]:
    """The first rows of both sides, which the split has shuffled, in an order that tells nothing."""
    size = min(count, train.shape[0], test.shape[0])
    order = rng.permutation(2 * size)
    return sparse.vstack([train[:size], test[:size]], format="csr")[order], order


def _numbers(returned: Any, count: int) -> Floats:
    numbers = np.asarray(returned, float)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ContractError(f"it must return {count} finite numbers, one for each row")
    return numbers
