"""Entezari et al., All You Need Is Low (Rank): Defending Against Adversarial Attacks on Graphs (WSDM 2020)."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, cast

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn

from bench.core.errors import NotApplicable
from bench.plugins.graph.compute.fields import Fields
from bench.plugins.graph.compute.network import MaskTap, WideNetwork, by_slot
from bench.plugins.graph.compute.sparse import Pattern, Sparse
from bench.plugins.graph.defenses.convolutions import convolutions_of
from bench.plugins.graph.graph import Graph
from bench.plugins.graph.training import Recipe

_LEAST_DEGREE = 0.01


def gcn_svd(recipe: Recipe, *, rank: Annotated[int, (1, 10_000)] = 15) -> Recipe:
    """Convolve over the best low-rank approximation of the adjacency matrix, found anew for every graph.

    With P the projection on the leading eigenvectors, that is AP + PA − PAP. This form is also right
    to first order when A changes, so masks and gradients on the input's edges act through it.
    """
    return replace(recipe, network=LowRankGCN(convolutions_of(recipe), rank))


class LowRankGCN(WideNetwork):
    def __init__(self, convs: list[Any], rank: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Convolution(conv) for conv in convs)
        self.rank = rank

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        weights = torch.ones(edge_index.shape[1], device=x.device) if edge_weight is None else edge_weight
        graph = self._approximated(edge_index, weights, len(x))
        scale = graph.scale(weights)
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x, edge_index, weights, graph, scale)
        return x.log_softmax(dim=1)

    def masking(self, graph: Graph, fields: Fields) -> Callable[[Tensor | None, Tensor], Tensor]:
        """A mask adds a sparse Δ to A. That adds ΔP + PΔ − PΔP to the approximation, which needs no pass over A."""
        weights = fields.tensor(np.ones(graph.edges.shape[1], np.float32) if graph.weights is None else graph.weights)
        low = self._approximated(torch.from_numpy(graph.edges), weights, graph.node_count)
        scale, basis, core = low.scale(weights), low.basis, low.basis.T @ low.times(weights, low.basis)
        nodes, owners, pattern = fields.tensor(fields.nodes), fields.tensor(fields.owners), fields.layers[0]
        count, inner, layers = fields.reach[0], pattern.shape[0], cast(list[_Convolution], self.layers)
        # Every target has its own copy of each node's row, and these are the fields' among them.
        rows, own_basis = nodes * count + owners, basis[nodes]
        on_slots = fields.proper if (given := fields.graph.weights) is None else by_slot(fields, fields.tensor(given))
        projection = layers[0].lin.weight.T
        unmasked = (scale * (Sparse.of(graph.features, fields.device) @ projection)).repeat_interleave(count, dim=0)

        def spread(scaled: Tensor, change: Sparse) -> Tensor:
            side_by_side = scaled.view(len(basis), -1)
            parts = (basis.T @ side_by_side).unflatten(1, (count, -1))
            inside = (own_basis[:, None] @ parts.transpose(0, 1).index_select(0, owners))[:, 0]
            outside = change @ (scaled.index_select(0, rows) - inside)
            moved = torch.zeros_like(parts).index_add(1, owners[:inner], own_basis[:inner].T[:, :, None] * outside)
            summed = torch.addmm(side_by_side, basis, core @ parts.flatten(1) + moved.flatten(1))
            return summed.view(scaled.shape).index_add_(0, rows[:inner], change @ inside)

        def forward(feature_mask: Tensor | None, edge_mask: Tensor) -> Tensor:
            features = fields.features if feature_mask is None else fields.features.scaled(feature_mask)
            scaled = unmasked.index_copy(0, rows, scale[nodes] * (features @ projection))
            for depth, (layer, mask) in enumerate(zip(layers, edge_mask.expand(len(layers), -1), strict=True)):
                summed = spread(scaled, Sparse(pattern, on_slots * (mask - 1)))
                if depth + 1 < len(layers):
                    hidden = torch.addcmul(layer.bias, scale[:, None], summed.unflatten(0, (-1, count))).relu_()
                    scaled = layers[depth + 1].lin(hidden).mul_(scale[:, None]).flatten(0, 1)
            return (scale[nodes[:count]] * summed[rows[:count]] + layers[-1].bias).log_softmax(dim=1)

        return forward

    def _approximated(self, edge_index: Tensor, weights: Tensor, nodes: int) -> "_LowRank":
        edges, values = (part.numpy(force=True).tobytes() for part in (edge_index, weights))
        return _LowRank.of(edges, values, nodes, self.rank, weights.device)


class _LowRank:
    def __init__(self, edges: bytes, weights: bytes, nodes: int, rank: int, device: torch.device) -> None:
        sources, destinations = np.frombuffer(edges, np.int64).reshape(2, -1)
        matrix = csr_array((np.frombuffer(weights, np.float32), (destinations, sources)), (nodes, nodes), np.float64)
        if (matrix != matrix.T).nnz:
            raise NotApplicable("it needs an undirected graph")
        if rank < nodes and matrix.count_nonzero():
            start = np.random.default_rng(0).standard_normal(nodes)
            basis = torch.from_numpy(eigsh(matrix, rank, v0=start, tol=1e-7, rng=0)[1]).float().contiguous()
        else:
            basis = torch.eye(nodes, min(rank, nodes))
        order = np.argsort(destinations, kind="stable")
        starts = np.searchsorted(destinations[order], np.arange(nodes + 1))
        self._pattern = Pattern(starts, sources[order], nodes, device)
        self.basis, self._order = basis.to(device), torch.from_numpy(order).to(device)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(edges: bytes, weights: bytes, nodes: int, rank: int, device: torch.device) -> "_LowRank":
        return _LowRank(edges, weights, nodes, rank, device)

    def scale(self, weights: Tensor) -> Tensor:
        """A column of 1 / √degree, the loop included."""
        return (1 + self.times(weights, self.basis.new_ones(len(self.basis), 1))).clamp(min=_LEAST_DEGREE).rsqrt()

    def times(self, weights: Tensor, rows: Tensor) -> Tensor:
        matrix, basis = Sparse(self._pattern, weights.index_select(0, self._order)), self.basis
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
