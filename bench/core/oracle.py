"""All that a black-box attack sees of a model, and the count of what it asked."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, NoReturn, TypeVar

from bench.core.errors import ContractError

Candidate = TypeVar("Candidate")


class Oracle(Generic[Candidate]):
    """Answers questions about candidates, at one query a candidate however they are batched.

    Args:
        evaluate: Called with the candidates and the views asked for; gives one answer for each view.
        views: What the threat model offers, such as `label` or `scores`.
        limit: The most queries.
    """

    def __init__(
        self,
        evaluate: Callable[[Sequence[Candidate], Sequence[str]], Sequence[Any]],
        views: Collection[str],
        limit: int,
    ) -> None:
        self.__evaluate = evaluate
        self.__views = frozenset(views)
        self.__limit = limit
        self.__used = 0
        self.__breach = ""

    @property
    def used(self) -> int:
        return self.__used

    @property
    def remaining(self) -> int:
        return self.__limit - self.__used

    def ask(self, candidates: Sequence[Candidate], view: str) -> Any:
        """That view of every candidate, in order."""
        return self.ask_views(candidates, [view])[0]

    def ask_views(self, candidates: Sequence[Candidate], views: Sequence[str]) -> Sequence[Any]:
        """Several views of every candidate, still at one query a candidate."""
        if forbidden := sorted(set(views) - self.__views):
            offered = ", ".join(sorted(self.__views)) or "nothing"
            self.refuse(f"it asked for {', '.join(forbidden)}, but its threat model gives {offered}")
        if len(candidates) > self.remaining:
            self.refuse(f"it asked for query {self.__used + len(candidates)}, past its limit of {self.__limit}")
        self.__used += len(candidates)
        return self.__evaluate(candidates, views)

    def refuse(self, breach: str) -> NoReturn:
        """Stop the attack. `settle` raises again, so that catching this does not hide it."""
        self.__breach = self.__breach or breach
        raise ContractError(breach)

    def settle(self) -> int:
        """The queries spent, for the harness to record once the attack has returned."""
        if self.__breach:
            raise ContractError(self.__breach)
        return self.__used
