import numpy as np
import pytest
import scipy.stats

from bench.core import seeds, stats


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [2, 5, 30])
def test_intervals_and_tests_agree_with_scipy(rng, count):
    first, second = rng.normal(size=(2, 4, count))
    interval = scipy.stats.ttest_1samp(first[0], 0).confidence_interval(0.95)
    assert stats.half_width(first[0]) == pytest.approx((interval.high - interval.low) / 2)
    raw = scipy.stats.ttest_rel(first + 1, second, axis=1).pvalue
    assert stats.paired(first + 1 - second).p == pytest.approx(stats.holm(raw))


def test_holm_on_a_worked_example():
    assert stats.holm(np.array([0.01, 0.04, 0.03, 0.005, 0.6])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])


@pytest.mark.parametrize("noise", ["normal", "shares"])
def test_equal_methods_are_told_apart_on_at_most_one_board_in_twenty(rng, noise):
    boards = 2000
    if noise == "normal":
        samples, resolution = rng.normal(size=(boards, 6, 5)) + rng.normal(0, 3, (boards, 1, 5)), 0
    else:
        samples, resolution = rng.binomial(100, 0.99, (boards, 6, 5)) / 100, 0.01
    false = sum(set(stats.rank_ranges(board, resolution)) != {(1, 6)} for board in samples)
    assert scipy.stats.binomtest(false, boards, 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize(("count", "family"), [(3, 1), (5, 4), (10, 8)])
def test_the_detectable_difference_is_found_four_times_in_five(rng, count, family):
    unit_spread = scipy.stats.zscore(rng.normal(size=(family, count)), axis=1, ddof=1)
    trials = rng.normal(size=(3000, family, count))
    trials[:, 0] += stats.paired(unit_spread).detectable[0]
    assert np.mean([stats.paired(trial).significant[0] for trial in trials]) == pytest.approx(0.8, abs=0.03)


def test_rank_ranges(rng):
    samples = np.array([[0.0], [10.0], [5.0], [5.0]]) + rng.normal(0, 0.1, (4, 5))
    assert stats.rank_ranges(samples) == [(4, 4), (1, 1), (2, 3), (2, 3)]
    assert stats.rank_ranges(np.ones((3, 5))) == [(1, 3)] * 3


def test_rounding_alone_is_no_difference():
    assert not stats.paired(np.full((1, 5), 0.1 + 0.2 - 0.3)).significant[0]
    counts = np.array([2, 11, 25], dtype=np.float32)
    one_more = (counts + 1) / np.float32(30) - counts / np.float32(30)
    assert not stats.paired(one_more[None].astype(float), resolution=1 / 30).significant[0]


def test_streams_depend_on_the_seed_and_on_each_name():
    streams = [(0, "a"), (1, "a"), (0, "b"), (0, "a", "b"), (0, "ab"), (0, "b", "a")]
    assert len({seeds.derive(*stream) for stream in streams}) == len(streams)
    assert seeds.derive(np.int64(3), "node", np.int64(7)) == seeds.derive(3, "node", 7)
