"""A change to a graph, as an attack proposes it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from bench.core.errors import ContractError
from bench.plugins.graph.graph import Flags, Floats, Graph, Ints


@dataclass(frozen=True, init=False, eq=False)
class Edit:
    """Undirected edges to add and remove, as pairs of nodes, and new `values` for the (node, feature) `cells`.

    `Edit()` is the graph as it is.
    """

    add: Ints
    remove: Ints
    cells: Ints
    values: Floats

    def __init__(
        self, add: ArrayLike = (), remove: ArrayLike = (), cells: ArrayLike = (), values: ArrayLike = ()
    ) -> None:
        for name, given in (("add", add), ("remove", remove), ("cells", cells)):
            object.__setattr__(self, name, _pairs(name, given))
        object.__setattr__(self, "values", np.array(values, np.float32))
        if self.values.shape != (len(self.cells),):
            raise ContractError(f"an Edit needs one value for each of its {len(self.cells)} cells")

    def __bool__(self) -> bool:
        return bool(len(self.add) or len(self.remove) or len(self.cells))

    def applied_to(self, graph: Graph) -> Graph:
        features = overwrite(graph.features, self.cells, self.values) if len(self.cells) else graph.features
        return replace(graph.with_edges(self.spares(graph), both_ways(self.add).T), features=features)

    def spares(self, graph: Graph) -> Flags:
        """Which of the graph's edges it leaves."""
        near = np.isin(graph.edges[0], self.remove, kind="table")
        near[near] = np.isin(graph.edge_keys(graph.edges[:, near]), graph.edge_keys(both_ways(self.remove).T))
        return ~near


def both_ways(pairs: Ints) -> Ints:
    return np.concatenate([pairs, pairs[:, ::-1]])


def overwrite(matrix: csr_array, cells: Ints, values: Floats) -> csr_array:
    """A copy with new values in those cells, and no stored zero."""
    places = tuple(cells.T.astype(np.int32))
    old = matrix.multiply(csr_array((np.ones_like(values), places), matrix.shape))
    return (matrix - old) + csr_array((values, places), matrix.shape)


def _pairs(name: str, given: ArrayLike) -> Ints:
    pairs = np.array(given)
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu"):
        raise ContractError(f"Edit's {name} must be pairs of whole numbers, not {pairs.dtype} of shape {pairs.shape}")
    return pairs.astype(np.int64, copy=False).reshape(-1, 2)
