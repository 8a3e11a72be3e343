"""What must hold for any suite, seed, sample or sequence of queries."""

import contextlib
import itertools
import json

import numpy as np
import pytest
import scipy.stats
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.core import seeds, stats
from bench.core.discovery.registry import Registry
from bench.core.errors import ContractError
from bench.core.oracle import Oracle
from bench.core.planning.prepare import prepare
from bench.core.planning.request import Request

seeded = settings(derandomize=True, deadline=None, max_examples=60)
VALUES = {
    "metric": ["accuracy", "error", "asr"],
    "model": ["plain", "weak"],
    "source": ["", "plain", "weak"],
    "defense": ["none", "shift"],
    "attack": ["random", "push", "gradient"],
    "budget": ["0.1", "0.4"],
}
products = st.fixed_dictionaries(
    {axis: st.lists(st.sampled_from(v), min_size=1, unique=True) for axis, v in VALUES.items()}
)
names = st.lists(st.text(max_size=4), max_size=3)


def test_a_plan_is_the_product_and_a_cell_has_one_key_in_any_suite(lab):
    registry, keys = Registry(), {}

    @settings(seeded, max_examples=12, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(products, min_size=1, max_size=3), st.integers(1, 3))
    def check(slices, count):
        tables = ("[[slices]]\n" + "".join(f"{axis} = {json.dumps(one[axis])}\n" for axis in one) for one in slices)
        with prepare(Request(str(lab.suite("".join(tables))), seeds=count, jobs=1), registry) as plan:
            found = {tuple(row.get(axis) for axis in (*VALUES, "seed")): t for t in plan.goals for row in t.rows}
            order = {task: position for position, task in enumerate(plan.pending)}
        wanted = {
            (metric, model, source, defense, attack, budget, seed)
            if metric == "asr"
            else (metric, model, None, defense, None, None, seed)
            for one in slices
            for metric, model, source, defense, attack, budget, seed in itertools.product(
                *map(one.get, VALUES), range(count)
            )
        }
        assert set(found) == wanted
        assert len({task.key for task in found.values()}) == len(wanted) == len(plan.goals)
        for cell, task in found.items():
            assert keys.setdefault(cell, task.key) == task.key
            # Only the plain model gives gradients.
            assert bool(task.outcome) == (cell[4] == "gradient" and (cell[2] or cell[1]) == "weak")
        assert all(order[source] < order[task] for task in order for source in task.sources())
        trained = [(task.values["model"], task.values["defense"], task.seed) for task in order if task.stage == "train"]
        assert len(trained) == len(set(trained))

    check()


@seeded
@given(st.integers(0, 10_000), names, st.integers(0, 10_000), names)
def test_streams_are_equal_exactly_if_their_seeds_and_names_are(seed, path, other_seed, other_path):
    for other in [(other_seed, path), (seed, other_path), (seed, ["".join(path)]), (seed, path[::-1])]:
        assert (seeds.derive(seed, *path) == seeds.derive(other[0], *other[1])) == ((seed, path) == other)
    assert 0 <= seeds.derive(seed, *path) < 2**63


def test_neighbouring_streams_are_unrelated():
    draws = np.array([[seeds.stream(seed, "node", node).random() for node in range(40)] for seed in range(40)])
    assert scipy.stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    for grid in (draws, draws.T):
        assert scipy.stats.pearsonr(grid[1:].ravel(), grid[:-1].ravel()).pvalue > 0.01


@pytest.mark.parametrize("count", [2, 5, 30])
@pytest.mark.parametrize("noise", ["normal", "shares"])
def test_intervals_cover_the_true_mean_95_times_in_100(noise, count):
    rng, shape = np.random.default_rng(count), (3000, count)
    samples = rng.normal(0.8, 0.05, shape) if noise == "normal" else rng.binomial(2000, 0.8, shape) / 2000
    covered = np.mean([abs(sample.mean() - 0.8) <= stats.half_width(sample) for sample in samples])
    assert covered == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(("methods", "count", "units"), [(1, 2, 0), (8, 3, 0), (20, 10, 0), (4, 3, 20), (1, 5, 100)])
def test_a_false_difference_from_the_baseline_shows_on_at_most_one_board_in_twenty(methods, count, units):
    """Also beside a method that truly differs, which loosens Holm's later steps."""
    rng, boards = np.random.default_rng(0), 1500
    level = rng.uniform(0.5, 0.9, (boards, 1, count)).repeat(methods + 2, axis=1)
    level[:, 1] -= 0.45
    samples = rng.binomial(units, level) / units if units else rng.normal(level, 0.01)
    false = sum(stats.paired(one[1:] - one[0], units and 1 / units).significant[1:].any() for one in samples)
    assert scipy.stats.binomtest(false, boards, 0.05, alternative="greater").pvalue > 0.01


@seeded
@given(st.integers(0, 2**32), st.integers(2, 6), st.integers(2, 6))
def test_ranks_hold_the_order_of_the_means_whatever_the_order_of_rows_and_seeds(seed, methods, count):
    rng = np.random.default_rng(seed)
    samples = rng.normal(rng.normal(0, 5, (methods, 1)), 1, (methods, count))
    ranges, rows = stats.rank_ranges(samples), rng.permutation(methods)
    assert stats.rank_ranges(samples[rows][:, rng.permutation(count)] * 3 + 1) == [ranges[row] for row in rows]
    for (best, worst), rank in zip(ranges, scipy.stats.rankdata(-samples.mean(axis=1)), strict=True):
        assert best <= rank <= worst


@seeded
@given(st.integers(0, 12), st.lists(st.tuples(st.integers(0, 5), st.sets(st.sampled_from("aab!"), min_size=1))))
def test_an_oracle_charges_what_it_evaluates_and_never_passes_its_limit(limit, questions):
    evaluated, used, breached = [], 0, False
    oracle = Oracle(lambda candidates, views: evaluated.extend(candidates), "ab", limit)
    for size, views in questions:
        with contextlib.suppress(ContractError):
            oracle.ask_views([0] * size, sorted(views))
        refused = "!" in views or used + size > limit
        used, breached = used + size * (not refused), breached or refused
        assert len(evaluated) == oracle.used == limit - oracle.remaining == used <= limit
    with pytest.raises(ContractError) if breached else contextlib.nullcontext():
        assert oracle.settle() == used
