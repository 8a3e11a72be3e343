import pytest

from bench.core.report.series import Change, Series
from bench.core.results import Record
from bench.core.task import Status
from bench.plugins.graph.boards.defenses import verdict


def compared(baseline, own, p):
    def series(value):
        return Series("m", {}, [Record((), 0, "m", value, 100, Status.FAILED if value is None else Status.OK)])

    return {"none": (series(baseline), None), "mine": (series(own), p and Change(own - baseline, p, 0.01))}


@pytest.mark.parametrize(
    ("accuracy", "robust", "p", "expected"),
    [
        (0.88, 0.52, 0.01, "yes: +0.020"),
        (0.87, 0.90, 0.01, "no: costs 0.030"),
        (0.90, 0.51, 0.01, "no: +0.010"),
        (0.90, 0.70, 0.20, "not shown"),
        (0.90, 0.70, None, "not shown"),
        (0.90, None, None, "unknown"),
    ],
)
def test_the_verdict(accuracy, robust, p, expected):
    found = verdict("mine", compared(0.9, accuracy, 0.5), compared(0.5, robust, p), {"alpha": 0.02, "beta": 0.02})
    assert found.startswith(expected)
