"""Agreement with people's opinion scores."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.stats

from bench.core.declare import Measure, Score, metric
from bench.plugins.iqa.subjects import NO_OPINIONS, Attacked, Rated

_UNDER_ATTACK = {
    "attacked_plcc": "PLCC on the attacked images of all seeds.",
    "unattacked_srocc": "SROCC on those same images before the attack.",
    "unattacked_plcc": "PLCC on those same images before the attack.",
}


def _correlation(summary: str) -> Measure:
    return Measure("higher", (-1, 1), summary=summary)


@metric(
    on="opinions",
    better="higher",
    range=(-1, 1),
    also={"plcc": _correlation("Pearson's correlation with the opinion scores, without a fitted mapping.")},
)
def srocc(rated: Rated) -> list[Score]:
    """Spearman's correlation of the signed scores with the opinion scores, clean or behind a defense."""
    return _correlations(rated.scores, rated.opinions, "")


@metric(
    on="pooled attack",
    better="higher",
    range=(-1, 1),
    also={name: _correlation(summary) for name, summary in _UNDER_ATTACK.items()},
)
def attacked_srocc(attacked: Attacked) -> list[Score]:
    """SROCC on the attacked images of all seeds, against the opinion scores of the clean ones."""
    if not attacked.opinions or attacked.scale.full_reference:
        return [Score.undefined(NO_OPINIONS, name) for name in ("", *_UNDER_ATTACK)]
    rated = {
        name: trial for name, trial in attacked.trials if name in attacked.opinions and not math.isnan(trial.after)
    }
    opinions, sign = [attacked.opinions[name] for name in rated], attacked.scale.sign
    return [
        *_correlations([sign * trial.after for trial in rated.values()], opinions, "attacked_"),
        *_correlations([sign * trial.before for trial in rated.values()], opinions, "unattacked_"),
    ]


def _correlations(scores: Sequence[float], opinions: Sequence[float], prefix: str) -> list[Score]:
    tests = {f"{prefix}srocc": scipy.stats.spearmanr, f"{prefix}plcc": scipy.stats.pearsonr}
    if len(scores) < 3 or not (np.ptp(scores) and np.ptp(opinions)):
        return [Score.undefined("a correlation needs three images, and scores that vary", name) for name in tests]
    return [Score(test(scores, opinions).statistic, len(scores), name) for name, test in tests.items()]
