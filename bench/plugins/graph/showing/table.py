from collections.abc import Sequence
from typing import NamedTuple

from bench.plugins.graph.explanation import Explanation


class Row(NamedTuple):
    """`other` is an edge's second node, or a feature's name."""

    kind: str
    node: str
    other: str
    score: float


def name_of(number: int, names: Sequence[str]) -> str:
    return names[number] if number < len(names) else str(number)


def rows_of(found: Explanation) -> dict[str, list[Row]]:
    """The undirected edges, and the features and nodes if they are scored, each best first."""
    ids, _, features = found.graph.names
    pairs, scores = found.edge_scores()
    rows = {
        "edge": [(name_of(a, ids), name_of(b, ids), score) for (a, b), score in zip(pairs, scores, strict=True)],
        "feature": [
            (name_of(node, ids), name_of(feature, features), score)
            for (node, feature), score in zip(found.cells, found.feature_mask, strict=True)
        ],
        "node": [(name_of(node, ids), "", score) for node, score in zip(found.rows, found.node_mask, strict=False)],
    }
    return {
        kind: [Row(kind, node, other, float(score)) for node, other, score in sorted(own, key=lambda row: -row[2])]
        for kind, own in rows.items()
        if own
    }
