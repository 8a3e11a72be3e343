"""Measures against values worked out by hand."""

import math

import numpy as np
import pytest

from bench.core.errors import UsageError
from bench.plugins.iqa import Attacked, Model, Trial
from bench.plugins.iqa.calibration import calibrate, ordered_share
from bench.plugins.iqa.judge import Scale
from bench.plugins.iqa.metrics import cost, gain, opinions, robustness


def attacked(scores, sign=-1, opinions=None):
    """From (clean, attacked) scores on a range of 100; each attack changes every value by 12 levels."""
    clip, scale = np.zeros((1, 12, 12, 3), np.uint8), Scale(sign, 100, 1, False)
    gains = [0 if math.isnan(after) else scale.merit(after - before) for before, after in scores]
    trials = [Trial(clip, clip + 12, *pair, found, 50, [(7, found)]) for pair, found in zip(scores, gains, strict=True)]
    return Attacked([(str(n), trial) for n, trial in enumerate(trials)], [], scale, 50, 0.05, opinions or {}, "")


def values(scores):
    return {score.metric: score.value for score in scores}


def test_gain_success_and_queries():
    subject = attacked([(40, 20), (60, 59), (50, math.nan)])
    assert values(gain.gain(subject)) == pytest.approx({"": 0.07, "undefined": 1 / 3})
    assert gain.asr(subject).value == pytest.approx(1 / 3)
    assert (gain.aqn(subject).value, gain.aqn_success(subject).value) == pytest.approx((107 / 3, 7))
    assert [score.at["queries"] for score in gain.gain_at(subject)[::2]] == [10, 25, 50]


def test_cost():
    subject = attacked([(1, 2)])
    assert cost.linf(subject).value == 12 / 255
    assert values(cost.psnr(subject)) == pytest.approx({"": 20 * math.log10(255 / 12), "mse": (12 / 255) ** 2})


def test_robustness_scores():
    # z is 0 and 1, and moves to −0.5 and 0.9.
    assert values(robustness.robustness(attacked([(40, 30), (60, 58)]))) == pytest.approx(
        {
            "": (math.log10(2) + 1) / 2,
            "absolute_gain": 0.3,
            "relative_gain": 0.275,
            "wasserstein": 0.3,
            "energy": math.sqrt(2 * 0.25 * 0.6),
        },
        abs=1e-4,
    )
    assert all(score.value is None for score in robustness.robustness(attacked([(40, 30), (40, 20)])))


def test_correlations_take_the_models_direction():
    found = values(opinions.attacked_srocc(attacked([(30, 3), (20, 1), (10, 2)], opinions={"0": 1, "1": 2, "2": 3})))
    assert found == pytest.approx(
        {"attacked_srocc": 0.5, "attacked_plcc": 0.5, "unattacked_srocc": 1, "unattacked_plcc": 1}
    )


def test_ordering_gives_ties_half_and_nan_nothing():
    rows = [4, 3, 2, 1], [1, 1, 1, 1], [1, 2, 3, 4], [4, 3, 2, math.nan]
    assert [ordered_share(np.array([row])) for row in rows] == [1, 0.5, 0, 0.5]


def test_calibration_finds_direction_and_range():
    seen = []

    def error(image, reference):
        seen.append(np.abs(image - reference).mean())
        return seen[-1]

    scale = calibrate(Model(error, prepare=lambda reference: reference / 1))
    assert (scale.sign, scale.width) == (-1, max(seen) - min(seen))


def test_an_unclear_direction_is_asked_for():
    with pytest.raises(UsageError, match="which way is better"):
        calibrate(Model(lambda image: int(image.sum()) % 97))
