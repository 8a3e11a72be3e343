"""Entezari et al., All You Need Is Low (Rank): Defending Against Adversarial Attacks on Graphs (WSDM 2020)."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn

from bench.core.errors import NotApplicable
from bench.plugins.graph.compute.network import MaskTap
from bench.plugins.graph.compute.sparse import Pattern, Sparse
from bench.plugins.graph.defenses.convolutions import convolutions_of
from bench.plugins.graph.training import Recipe

_LEAST_DEGREE = 0.01


def gcn_svd(recipe: Recipe, *, rank: Annotated[int, (1, 10_000)] = 15) -> Recipe:
    """Convolve over the best low-rank approximation of the adjacency matrix, found anew for every graph.

    With P the projection on the leading eigenvectors, that is AP + PA − PAP. This form is also right
    to first order when A changes, so masks and gradients on the input's edges act through it.
    """
    return replace(recipe, network=LowRankGCN(convolutions_of(recipe), rank))


class LowRankGCN(nn.Module):
    def __init__(self, convs: list[Any], rank: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Convolution(conv) for conv in convs)
        self.rank = rank

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        weights = torch.ones(edge_index.shape[1]) if edge_weight is None else edge_weight
        graph = _LowRank.of(edge_index.numpy().tobytes(), weights.detach().numpy().tobytes(), len(x), self.rank)
        scale = (1 + graph.times(weights, torch.ones(len(x), 1))).clamp(min=_LEAST_DEGREE).rsqrt()
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x, edge_index, weights, graph, scale)
        return x.log_softmax(dim=1)


class _LowRank:
    def __init__(self, edges: bytes, weights: bytes, nodes: int, rank: int) -> None:
        sources, destinations = np.frombuffer(edges, np.int64).reshape(2, -1)
        matrix = csr_array((np.frombuffer(weights, np.float32), (destinations, sources)), (nodes, nodes), np.float64)
        if (matrix != matrix.T).nnz:
            raise NotApplicable("it needs an undirected graph")
        if rank < nodes and matrix.count_nonzero():
            start = np.random.default_rng(0).standard_normal(nodes)
            self._basis = torch.from_numpy(eigsh(matrix, rank, v0=start, tol=1e-7, rng=0)[1]).float().contiguous()
        else:
            self._basis = torch.eye(nodes, min(rank, nodes))
        order = np.argsort(destinations, kind="stable")
        self._pattern = Pattern(np.searchsorted(destinations[order], np.arange(nodes + 1)), sources[order], nodes)
        self._order = torch.from_numpy(order)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(edges: bytes, weights: bytes, nodes: int, rank: int) -> "_LowRank":
        return _LowRank(edges, weights, nodes, rank)

    def times(self, weights: Tensor, rows: Tensor) -> Tensor:
        matrix, basis = Sparse(self._pattern, weights.index_select(0, self._order)), self._basis
        inside = basis @ (basis.T @ rows)
        return matrix @ inside + basis @ (basis.T @ (matrix @ (rows - inside)))


class _Convolution(MaskTap):
    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.lin, self.bias = conv.lin, conv.bias

    def forward(self, x: Tensor, edge_index: Tensor, weights: Tensor, graph: _LowRank, scale: Tensor) -> Tensor:
        if self.explain:
            weights = weights * self.mask(edge_index, len(x))
        scaled = scale * self.lin(x)
        return scale * (graph.times(weights, scaled) + scaled) + self.bias
