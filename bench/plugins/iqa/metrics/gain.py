"""What an attack achieves, and with how many queries."""

import math

from bench.core.declare import Measure, Score, metric
from bench.plugins.iqa.metrics.mean import mean
from bench.plugins.iqa.subjects import Attacked

_STEPS = [step * 10**power for power in range(7) for step in (10, 25, 50)]
_UNDEFINED = Measure(
    "neither",
    (0, 1),
    summary="The share of images without a score: they count as no gain if the attack left them so, "
    "and are not attacked if they had none when clean.",
)


@metric(on="attack", better="higher", side="attacker", also={"undefined": _UNDEFINED})
def gain(attacked: Attacked) -> list[Score]:
    """The change of score over the metric's range, signed so that positive looks better to the metric."""
    outcomes = {
        name: {"clean": _short(trial.before), "attacked": _short(trial.after), "queries": trial.queries}
        for name, trial in attacked.trials
    }
    missing = [math.isnan(trial.after) for trial in attacked.each()] + [True] * len(attacked.unscored)
    return [
        mean((trial.gain for trial in attacked.each()), detail=outcomes),
        mean(missing, "undefined", detail=attacked.unscored or None),
    ]


@metric(on="unaware attack", better="higher", side="attacker")
def unaware_gain(attacked: Attacked) -> Score:
    """The gain that is left behind the defense when the attacker queried the model without it."""
    return mean(trial.gain for trial in attacked.each())


@metric(on="attack", better="higher", range=(0, 1), side="attacker")
def asr(attacked: Attacked) -> Score:
    """The share of images whose gain is at least the setting `success`."""
    return mean(trial.gain >= attacked.success for trial in attacked.each())


# Never ranked: an attack that fails at once would come first.
@metric(on="attack", better="neither", range=(0, math.inf))
def aqn(attacked: Attacked) -> Score:
    """Queries until the first success, averaged over all images; a failure counts all that it spent."""
    return mean(trial.queries_to(attacked.success) for trial in attacked.each())


@metric(on="pooled attack", better="lower", range=(0, math.inf), side="attacker")
def aqn_success(attacked: Attacked) -> Score:
    """Queries until the first success, averaged over the successes of all seeds."""
    successes = [trial for trial in attacked.each() if trial.gain >= attacked.success]
    return mean((trial.queries_to(attacked.success) for trial in successes), empty="the attack never succeeded")


@metric(
    on="attack",
    better="higher",
    side="attacker",
    also={"asr_at": Measure("higher", (0, 1), "attacker", "The share of images with a success by that many queries.")},
)
def gain_at(attacked: Attacked) -> list[Score]:
    """The gain of the best candidate inside the budget after that many queries, and of the result at the end."""
    scores = []
    for queries in [*(step for step in _STEPS if step < attacked.limit), attacked.limit]:
        gains, at = [trial.gain_at(queries) for trial in attacked.each()], {"queries": queries}
        scores += [mean(gains, at=at), mean((found >= attacked.success for found in gains), "asr_at", at=at)]
    return scores


def _short(score: float) -> float | None:
    return None if math.isnan(score) else float(f"{score:.7g}")
