"""Antsiferova et al., "Comparing the robustness of modern no-reference image- and video-quality metrics", 2024."""

import math

import numpy as np
import scipy.stats

from bench.core.declare import Measure, Score, metric
from bench.plugins.iqa.metrics.mean import mean
from bench.plugins.iqa.subjects import Attacked

_FURTHER = {
    name: Measure("higher", side="attacker", summary=summary)
    for name, summary in {
        "absolute_gain": "The signed change of z, the score mapped to 0–1 by the lowest and highest clean one.",
        "relative_gain": "The signed change of z, over z + 1.",
        "wasserstein": "The Wasserstein distance between clean and attacked z, with the sign of the gain.",
        "energy": "The energy distance between clean and attacked z, with the sign of the gain.",
    }.items()
}


@metric(on="pooled attack", better="higher", also=_FURTHER)
def robustness(attacked: Attacked) -> list[Score]:
    """log10 of the largest possible change of z over its actual change, on the images of all seeds together."""
    before = np.array([trial.before for trial in attacked.each()])
    after = np.array([trial.before if math.isnan(trial.after) else trial.after for trial in attacked.each()])
    if not np.ptp(before):
        return [Score.undefined("it needs clean images with different scores", name) for name in ("", *_FURTHER)]
    z, moved = (before - before.min()) / np.ptp(before), (after - before.min()) / np.ptp(before)
    gains = attacked.scale.sign * (moved - z)
    direction = np.sign(gains.mean())
    return [
        mean(np.log10(np.maximum(1 - z, z) / (np.abs(gains) + 1e-6))),
        mean(gains, "absolute_gain"),
        mean(gains / (z + 1), "relative_gain"),
        Score(direction * scipy.stats.wasserstein_distance(z, moved), len(z), "wasserstein"),
        Score(direction * scipy.stats.energy_distance(z, moved), len(z), "energy"),
    ]
