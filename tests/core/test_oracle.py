import contextlib

import pytest

from bench.core.errors import ContractError
from bench.core.oracle import Oracle


@pytest.fixture
def evaluated():
    return []


@pytest.fixture
def oracle(evaluated):
    def evaluate(candidates, views):
        evaluated.extend(candidates)
        return [[f"{view} {candidate}" for candidate in candidates] for view in views]

    return Oracle(evaluate, ["label", "scores"], limit=5)


def test_a_candidate_costs_one_query_however_it_is_batched(oracle):
    assert oracle.ask([1], "label") == ["label 1"]
    assert oracle.ask_views([2, 3], ["scores", "label"]) == [["scores 2", "scores 3"], ["label 2", "label 3"]]
    assert (oracle.used, oracle.remaining) == (3, 2)
    oracle.ask([1, 1], "label")
    assert oracle.settle() == 5


@pytest.mark.parametrize(
    ("candidates", "view", "breach"),
    [(range(6), "label", "query 6, past its limit of 5"), ([1], "gradient", "threat model gives label, scores")],
)
def test_a_breach_gets_no_answer_and_cannot_be_hidden(oracle, evaluated, candidates, view, breach):
    with contextlib.suppress(ContractError):
        oracle.ask(candidates, view)
    assert not evaluated
    with pytest.raises(ContractError, match=breach):
        oracle.settle()
