"""Pairs of codes."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.contracts import Synthesis
from bench.plugins.ehr.data.cohort import Floats, Matrix, binary, holders
from bench.plugins.ehr.metrics.agreement import correlation, rmse, share

Share = Annotated[float, (1e-9, 1)]


@metric(
    on="synthetic",
    better="higher",
    range=(0, 1),
    also={
        "rule_recall": Measure("higher", (0, 1), summary="Share of the real rules that the synthetic patients have."),
        "rules": Measure("neither", summary="Count of rules among the synthetic patients."),
        "rules_real": Measure("neither", summary="Count of rules among the training patients."),
    },
)
def rule_precision(data: Synthesis, *, support: Share = 0.01, confidence: Share = 0.3) -> list[Score]:
    """Share of the synthetic patients' association rules (code a → code b) that the real patients have too."""
    real, synthetic = (mine_rules(rows, support, confidence) for rows in (data.real, data.synthetic))
    shared = len(real & synthetic)
    return [
        share(shared, len(synthetic), "rule_precision", "the synthetic patients have no rule"),
        share(shared, len(real), "rule_recall", "the real patients have no rule"),
        Score(len(synthetic), len(synthetic), "rules"),
        Score(len(real), len(real), "rules_real"),
    ]


def mine_rules(rows: Matrix, support: float, confidence: float) -> set[tuple[int, int]]:
    """The pairs (a, b) with P(a and b) ≥ support and P(b | a) ≥ confidence."""
    frequent = np.flatnonzero(holders(rows) / rows.shape[0] >= support)
    together = _products(binary(rows)[:, frequent])
    holds = (together / rows.shape[0] >= support) & (together / together.diagonal()[:, None] >= confidence)
    np.fill_diagonal(holds, False)
    return {(a, b) for a, b in frequent[np.argwhere(holds)].tolist()}


@metric(
    on="synthetic",
    better="higher",
    range=(-1, 1),
    also={"correlation_rmse": Measure("lower", (0, 2), summary="Root mean squared error of the same correlations.")},
)
def correlation_cc(data: Synthesis, *, codes: Annotated[int, (2, 5000)] = 200) -> list[Score]:
    """Correlation of the real and synthetic correlations between the commonest codes; a constant column has 0."""
    common = np.argsort(-holders(data.real), kind="stable")[:codes]
    if len(common) < 2:
        return [Score.undefined("there is one code only", name) for name in ("correlation_cc", "correlation_rmse")]
    real, synthetic = (_correlations(rows[:, common]) for rows in (data.real, data.synthetic))
    return [correlation(real, synthetic, "correlations"), rmse(real, synthetic, "correlation_rmse")]


def _products(rows: Matrix) -> NDArray[np.float64]:
    real = rows.astype(float)
    return (real.T @ real).toarray()


def _correlations(rows: Matrix) -> Floats:
    means = rows.sum(axis=0) / rows.shape[0]
    covariances = _products(rows) / rows.shape[0] - np.outer(means, means)
    deviations = np.sqrt(np.where(covariances.diagonal() > 1e-12, covariances.diagonal(), np.inf))
    return (covariances / np.outer(deviations, deviations))[np.triu_indices(len(means), 1)]
