from types import SimpleNamespace

import pytest

from bench.core.report.series import Change, Series
from bench.core.results import Record
from bench.core.task import Status
from bench.plugins.graph.boards.defenses import Compared, verdict
from bench.plugins.graph.boards.worst_case import worst_cases

SETTINGS = {"alpha": 0.02, "beta": 0.02}


def series(value, detail=None, **place):
    status = Status.FAILED if value is None else Status.OK
    return Series("m", place, [Record((), 0, "m", value, 100, status, detail=detail)])


def compared(baseline, own, p):
    return Compared(series(own), series(baseline), p and Change(own - baseline, p, 0.01))


@pytest.mark.parametrize(
    ("accuracy", "robust", "p", "spent", "missing", "expected"),
    [
        (0.88, 0.52, 0.01, 1, [], "yes: +0.020"),
        (0.87, 0.90, 0.01, 1, [], "no: costs 0.030"),
        (0.90, 0.51, 0.01, 1, [], "no: +0.010"),
        (0.90, 0.70, 0.20, 1, [], "not shown"),
        (0.90, 0.70, None, 1, [], "not shown"),
        (0.90, 0.70, 0.01, 0.1, [], "not shown: +0.200 under attacks that found little"),
        (0.90, 0.70, 0.01, 1, ["nettack"], "not shown: +0.200 under attack, without nettack"),
        (0.90, None, None, 1, [], "unknown"),
    ],
)
def test_the_verdict(accuracy, robust, p, spent, missing, expected):
    found = verdict(compared(0.9, accuracy, 0.5), compared(0.5, robust, p), SETTINGS, spent, missing)
    assert found.startswith(expected)


def test_an_attack_that_one_defense_lacks_still_counts_for_the_others():
    survivors = {
        "none": {"weak": "1100", "strong": "0110"},
        "jaccard": {"weak": "1110", "strong": "0111"},
        "mine": {"weak": "1111", "strong": None},
    }
    found = [
        series(detail and 0.5, detail, defense=defense, attack=attack)
        for defense, own in survivors.items()
        for attack, detail in own.items()
    ]
    cases = worst_cases(SimpleNamespace(select=lambda *_: found), {}, list(survivors), {})
    assert {name: (case.own.mean, case.baseline.mean, case.missing) for name, case in cases.items()} == {
        "none": (0.25, 0.25, []),
        "jaccard": (0.5, 0.25, []),
        "mine": (1.0, 0.5, ["strong"]),
    }
