"""One node's masks, kept only where they can matter."""

from dataclasses import dataclass, field

import numpy as np
import torch
import torch_geometric.explain
from numpy.typing import ArrayLike

from bench.core.errors import ContractError
from bench.plugins.graph.graph import Floats, Graph, Ints, row_entries


@dataclass(frozen=True, eq=False)
class Explanation:
    """Scores in [0, 1]; whatever is not listed scores 0.

    `edge_mask` scores the columns `edges` of `graph.edges`, each direction on its own.
    `feature_mask` scores the non-zero features of the nodes `rows`, in the order of
    `graph.features[rows].data`: a mask on a zero feature changes nothing.
    """

    graph: Graph = field(repr=False)
    node: int
    edges: Ints
    edge_mask: Floats
    rows: Ints
    feature_mask: Floats
    prediction: torch.Tensor | None = field(default=None, repr=False)
    """The model's log-probabilities for every node, which PyG's metrics ask for."""

    @classmethod
    def from_masks(
        cls, graph: Graph, node: int, edge_mask: ArrayLike | None = None, node_mask: ArrayLike | None = None
    ) -> "Explanation":
        """From full-size masks as PyG gives them. A kind of mask that is left out keeps everything."""
        edge_count, shape = graph.edges.shape[1], graph.features.shape
        on_edges = np.ones(edge_count, np.float32) if edge_mask is None else np.asarray(edge_mask, np.float32)
        on_nodes = np.ones((1, 1), np.float32) if node_mask is None else np.asarray(node_mask, np.float32)
        if on_edges.shape != (edge_count,):
            raise ContractError(f"the edge mask has shape {on_edges.shape}, but the graph has {edge_count} edges")
        if on_nodes.shape not in (shape, (shape[0], 1), (1, shape[1]), (1, 1)):
            raise ContractError(f"the node mask has shape {on_nodes.shape}, but the features have {shape}")
        edges, rows = np.flatnonzero(on_edges), np.flatnonzero(np.broadcast_to(on_nodes.any(axis=1), shape[:1]))
        cells = feature_cells(graph, rows)
        return cls(graph, node, edges, on_edges[edges], rows, np.broadcast_to(on_nodes, shape)[tuple(cells.T)])

    @property
    def cells(self) -> Ints:
        """The (node, feature) pair of each value in `feature_mask`."""
        return feature_cells(self.graph, self.rows)

    def ranked_edges(self) -> Ints:
        """The undirected edges that score above zero, best first, by the sum of their two directions."""
        pairs, pair = self.graph.undirected_pairs(self.edges)
        scores = np.bincount(pair, self.edge_mask, len(pairs)) * (pairs[:, 0] != pairs[:, 1])
        return pairs[np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]]

    def to_pyg(self) -> torch_geometric.explain.Explanation:
        """With full-size masks: `node_mask` is nodes × features, and `edge_mask` follows `edge_index`."""
        data = self.graph.to_pyg()
        node_mask = np.zeros(self.graph.features.shape, np.float32)
        node_mask[tuple(self.cells.T)] = self.feature_mask
        edge_mask = np.zeros(self.graph.edges.shape[1], np.float32)
        edge_mask[self.edges] = self.edge_mask
        explanation = torch_geometric.explain.Explanation(
            x=data.x,
            edge_index=data.edge_index,
            node_mask=torch.from_numpy(node_mask),
            edge_mask=torch.from_numpy(edge_mask),
            index=torch.tensor([self.node]),
        )
        if self.prediction is not None:
            explanation.prediction, explanation.target = self.prediction, self.prediction.argmax(dim=1)
        explanation._model_args = []
        return explanation

    def check(self) -> None:
        for name, listed, count in (
            ("edges", self.edges, self.graph.edges.shape[1]),
            ("rows", self.rows, self.graph.node_count),
        ):
            ordered = np.sort(listed)
            if len(ordered) and (ordered[0] < 0 or ordered[-1] >= count or not np.diff(ordered).all()):
                raise ContractError(f"the {name} of node {self.node} must be distinct numbers below {count}")
        starts = self.graph.features.indptr
        entries = int((starts[self.rows + 1] - starts[self.rows]).sum())
        for name, mask, size in (("edge", self.edge_mask, len(self.edges)), ("feature", self.feature_mask, entries)):
            if mask.shape != (size,):
                raise ContractError(f"the {name} mask of node {self.node} has shape {mask.shape}, not ({size},)")
            if not 0 <= mask.min(initial=0) <= mask.max(initial=0) <= 1:
                raise ContractError(f"the {name} mask of node {self.node} holds NaN or values outside [0, 1]")


def feature_cells(graph: Graph, rows: Ints) -> Ints:
    entries, counts = row_entries(graph.features.indptr, rows)
    return np.stack([np.repeat(rows, counts), graph.features.indices[entries]], axis=1)


def aligned(first: Explanation, second: Explanation) -> tuple[Floats, Floats]:
    """Both explanations as vectors over the same edges and features, even if their graphs differ."""
    pair = (first, second)
    same = np.array_equal(first.rows, second.rows) and first.graph.features.indices is second.graph.features.indices
    if same and np.array_equal(first.graph.edges[:, first.edges], second.graph.edges[:, second.edges]):
        one, other = (np.concatenate([found.feature_mask, found.edge_mask]) for found in pair)
        return one, other
    keys = [_keys(found) for found in pair]
    union = np.union1d(*keys)
    one, other = (
        np.bincount(np.searchsorted(union, own), np.concatenate([found.feature_mask, found.edge_mask]), len(union))
        for found, own in zip(pair, keys, strict=True)
    )
    return one.astype(np.float32), other.astype(np.float32)


def _keys(found: Explanation) -> Ints:
    cells, (sources, destinations) = found.cells, found.graph.edges[:, found.edges]
    on_features = cells[:, 0] * found.graph.feature_count + cells[:, 1]
    return np.concatenate([on_features, -1 - (sources * found.graph.node_count + destinations)])
