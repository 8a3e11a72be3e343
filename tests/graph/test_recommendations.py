from types import SimpleNamespace

import numpy as np

from bench.core.report.series import Series
from bench.core.results import Record
from bench.core.task import Status
from bench.plugins.graph.boards.pairs import COST, WORST, Pair, defeats

CELLS = SimpleNamespace(sign=lambda metric, _: -1 if metric == "stability_top" else 1, resolution=lambda _: 0.0)
NAMES = WORST, "fidelity_plus", "stability_top", COST


def pair(name, means, rng, noise=0.002):
    def series(mean):
        values = mean * (1 + noise * rng.standard_normal(5))
        return Series("m", {}, [Record((), seed, "m", value, 30, Status.OK) for seed, value in enumerate(values)])

    return Pair(name, "e", dict(zip(NAMES, map(series, means), strict=True)))


def test_a_pair_is_beaten_only_by_one_that_is_as_good_everywhere():
    rng = np.random.default_rng(0)
    pairs = [
        pair("good", (0.5, 0.5, 0.1, 1.0), rng),
        pair("worse", (0.4, 0.4, 0.2, 9.0), rng),
        pair("cheap", (0.1, 0.1, 0.9, 0.1), rng),
        pair("close", (0.4, 0.4, 0.12, 1.3), rng, noise=0.1),
    ]
    good, worse, cheap, close = defeats(CELLS, pairs)
    assert good is cheap is None
    assert (worse.rival.defense, worse.shown) == ("good", list(NAMES))
    assert (close.rival.defense, close.shown) == ("good", [])


def test_equal_pairs_are_rarely_shown_to_be_beaten():
    rng = np.random.default_rng(0)
    boards = [[pair(str(n), (0.5, 0.5, 0.5, 1), rng, noise=0.1) for n in range(20)] for _ in range(20)]
    found = [defeat for pairs in boards for defeat in defeats(CELLS, pairs)]
    assert np.mean([defeat is not None for defeat in found]) > 0.3
    assert np.mean([bool(defeat and defeat.shown) for defeat in found]) < 0.05
