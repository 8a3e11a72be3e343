"""What the attacks on an anonymised table achieve."""

import numpy as np

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.contracts import Successes


@metric(on="linkage", better="higher", range=(0, 1), side="attacker")
def linkage_rate(tries: Successes) -> Score:
    """Share of people whose own row the attacker picks."""
    return Score(tries.members.mean(), len(tries.members))


@metric(
    on="inference",
    better="higher",
    range=(0, 1),
    side="attacker",
    also={
        "inference_risk": Measure(
            "higher", (-np.inf, 1), "attacker", "Its excess over outsiders', scaled to 1 at most."
        )
    },
)
def inference_rate(tries: Successes) -> list[Score]:
    """Share of people in the table whose secret the attacker guesses."""
    return [Score(tries.members.mean(), len(tries.members)), _risk(tries, "inference_risk")]


@metric(
    on="singling-out",
    better="higher",
    range=(0, 1),
    side="attacker",
    also={
        "singling_out_risk": Measure("higher", (-np.inf, 1), "attacker", "Its excess over outsiders', scaled likewise.")
    },
)
def singling_out_rate(tries: Successes) -> list[Score]:
    """Share of the attacker's predicates that fit exactly one person in the original table."""
    return [Score(tries.members.mean(), len(tries.members)), _risk(tries, "singling_out_risk")]


def _risk(tries: Successes, name: str) -> Score:
    """(members − outsiders) / (1 − outsiders): what being in the table adds to the chance of success."""
    if (floor := tries.outsiders.mean()) == 1:
        return Score.undefined("the attack succeeds on every outsider too", name)
    return Score((tries.members.mean() - floor) / (1 - floor), len(tries.members), name)
