"""The top share of a target's undefended receptive field: where explanations of every kind meet at equal sparsity."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np

from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.explanation import Explanation, lookup
from bench.plugins.graph.graph import Floats, Ints
from bench.plugins.graph.subjects import Explained

Share = Annotated[float, (1e-9, 1)]
NO_CHOICE = "no explanation has more edges to choose from than the top holds, or none ranks them"


def top_size(share: float, count: int) -> int:
    return math.ceil(round(share * count, 9))


def edge_rankings(explained: Explained, explanations: Sequence[Explanation]) -> Iterator[tuple[Ints, Floats]]:
    """Each target's undirected edges and their scores, in the graph that was explained."""
    fields = receptive_fields(explanations[0].graph, explained.split.targets, explained.classifier.model.hops)
    return (found.edge_scores(edges) for found, (_, edges) in zip(explanations, fields, strict=True))


def edges_seen(explained: Explained) -> list[Ints]:
    """The undirected edges that still reach each target behind the defense."""
    classifier = explained.classifier
    graph = classifier.graph.with_edges(classifier.used)
    fields = receptive_fields(graph, explained.split.targets, classifier.model.hops)
    return [graph.undirected_pairs(edges)[0] for _, edges in fields]


class Tops:
    """Compares the top edges of runs on the same targets.

    An edge that scores 0 is never in the top here, and tied edges share the places left, so chance
    neither adds to an overlap nor takes from it.
    """

    def __init__(self, explained: Explained, share: float) -> None:
        self._explained, self._share, self._seen = explained, share, edges_seen(explained)
        self._sums, self._counts = np.zeros((2, len(self._seen)))

    def of(self, explanations: Sequence[Explanation]) -> list[tuple[Ints, Floats]]:
        """Each target's edges, and how far each is in the top. None is, where the explanation makes no choice."""
        graph, tops = self._explained.classifier.graph, []
        for (pairs, scores), seen in zip(edge_rankings(self._explained, explanations), self._seen, strict=True):
            keys, size = graph.edge_keys(pairs.T), top_size(self._share, len(pairs))
            open_to_it = scores[np.isin(keys, graph.edge_keys(seen.T))]
            chooses = len(open_to_it) > size and np.ptp(open_to_it) > 0
            tops.append((keys, membership(scores, size) if chooses else scores * 0))
        return tops

    def compare(self, first: list[tuple[Ints, Floats]], second: list[tuple[Ints, Floats]]) -> None:
        for position, ((keys, one), (other_keys, other)) in enumerate(zip(first, second, strict=True)):
            if larger := max(one.sum(), other.sum()):
                self._sums[position] += min(np.minimum(one, lookup(other_keys, other, keys)).sum() / larger, 1)
                self._counts[position] += 1

    @property
    def overlaps(self) -> np.ndarray:
        """The mean for each target that has one."""
        return self._sums[self._counts > 0] / self._counts[self._counts > 0]


def membership(scores: Floats, size: int) -> Floats:
    last = np.sort(scores)[-size]
    above, tied = scores > last, scores == last
    return ((above + tied * (size - above.sum()) / tied.sum()) * (scores > 0)).astype(np.float32)
