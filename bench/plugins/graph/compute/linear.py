"""A two-layer GCN without its ReLU, Â²XW, whose output at one node has a closed form after any edge flip there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bench.plugins.graph.graph import Ints, row_entries

Doubles = NDArray[np.float64]


class Linear(NamedTuple):
    """`values` is XW. `sums` adds up values / √degree over each node and its neighbours."""

    adjacency: csr_array
    values: Doubles
    sums: Doubles

    @classmethod
    def of(cls, adjacency: csr_array, values: Doubles) -> "Linear":
        scaled = values / np.sqrt(np.diff(adjacency.indptr) + 1)[:, None]
        return cls(adjacency, values, adjacency @ scaled + scaled)

    def mixed(self, weights: Doubles) -> "Linear":
        """With W multiplied by these weights."""
        return Linear(self.adjacency, self.values @ weights, self.sums @ weights)


class LinearTarget:
    """One node of a linear model on an undirected graph, whose edges are flipped one by one."""

    def __init__(self, model: Linear, node: int) -> None:
        self.node = node
        self.flipped: list[int] = []
        self.degrees = np.diff(model.adjacency.indptr) + 1.0
        """With the loop."""
        self.linked = np.zeros(len(self.degrees), bool)
        self._adjacency, self._values, self._sums = model.adjacency, model.values, model.sums.copy()
        self.linked[self._others(node)] = True

    def logits(self) -> Doubles:
        members = np.append(np.flatnonzero(self.linked), self.node)
        return (1 / self.degrees[members]) @ self._sums[members] / np.sqrt(self.degrees[self.node])

    def logits_after(self, partners: Ints) -> Doubles:
        """A row for each partner: the node's logits if the edge to that one alone were flipped."""
        node, degrees, sums = self.node, self.degrees, self._sums
        neighbours = np.flatnonzero(self.linked)
        shares = 1 / degrees[neighbours]
        entries, counts = row_entries(self._adjacency.indptr, neighbours)
        # How much of each node's value reaches the target through a common neighbour.
        common = np.bincount(self._adjacency.indices[entries], np.repeat(shares, counts), len(degrees))[partners, None]
        gone = self.linked[partners, None]
        before, values = degrees[partners, None], self._values[partners]
        step = np.where(gone, -1.0, 1.0)
        after, own_after = before + step, np.maximum(degrees[node] + step, 1)
        own_value = self._values[node] / np.sqrt(own_after)
        own_shift = own_value - self._values[node] / np.sqrt(degrees[node])
        shift = values * (after**-0.5 - before**-0.5)
        own_sum = sums[node] + own_shift + values * np.where(gone, -(before**-0.5), after**-0.5)
        partner = np.where(gone, -(sums[partners] + own_shift) / before, (sums[partners] + shift + own_value) / after)
        total = shares @ sums[neighbours] + shares.sum() * own_shift + common * shift + own_sum / own_after + partner
        return total / np.sqrt(own_after)

    def flip(self, partner: int) -> None:
        self._spread(partner, -1)
        self.degrees[[self.node, partner]] += -1 if self.linked[partner] else 1
        self.linked[partner] = not self.linked[partner]
        self._spread(partner, 1)
        self.flipped.append(partner)

    def _spread(self, partner: int, sign: int) -> None:
        """Take both ends' values out of the sums that hold them, or put them back."""
        node, others = self.node, self._others(partner)
        around = np.append(others[others != node], [partner, node] if self.linked[partner] else partner)
        for end, members in ((node, np.append(np.flatnonzero(self.linked), node)), (partner, around)):
            self._sums[members] += sign * self._values[end] / np.sqrt(self.degrees[end])

    def _others(self, node: int) -> Ints:
        return self._adjacency.indices[self._adjacency.indptr[node] : self._adjacency.indptr[node + 1]]
