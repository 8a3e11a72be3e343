"""What an explainer works on: some targets, and the model as a function of their masks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bench.plugins.graph.compute.fields import LOOP, Fields
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Floats, Ints, find, row_entries

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(eq=False)
class Layout:
    """The masks of some targets as one vector: first their fields' non-zero features, then their edge slots."""

    targets: Ints
    fields: Fields

    @cached_property
    def sizes(self) -> tuple[int, int]:
        return self.fields.feature_rows.nnz, len(self.fields.edges)

    @cached_property
    def owners(self) -> Ints:
        """The position in `targets` that each mask entry belongs to."""
        fields = self.fields
        on_features = np.repeat(fields.owners, np.diff(fields.feature_rows.indptr))
        return np.concatenate([on_features, fields.owners[fields.destinations]])

    @cached_property
    def loops(self) -> Ints:
        return self.sizes[0] + np.flatnonzero(self.fields.edges == LOOP)

    def noise(self, seed: int) -> Floats:
        """Uniform in (0, 1). A value depends on the seed, its target and its own edge or feature, and on nothing else.

        So it is the same in any batch, under any defense, and on a graph that has lost other edges.
        """
        fields, rows = self.fields, self.fields.feature_rows
        cells = np.repeat(fields.nodes, np.diff(rows.indptr)) * fields.graph.feature_count + rows.indices
        pairs = fields.nodes[fields.sources] * fields.graph.node_count + fields.nodes[fields.destinations]
        streams = _scramble(self.targets.astype(np.uint64) + np.uint64(seed))
        bits = _scramble(streams[self.owners] + np.concatenate([cells, -1 - pairs]).view(np.uint64) * _GOLDEN)
        return ((bits >> 41).astype(np.float32) + 0.5) / 2**23

    def explanations(self, mask: Floats) -> list[Explanation]:
        return [
            Explanation(self.fields.graph, node, edges, mask[on_edges], rows, mask[on_features])
            for node, (rows, on_features, edges, on_edges) in zip(self.targets.tolist(), self._parts, strict=True)
        ]

    def mask_of(self, explanations: Sequence[Explanation]) -> Tensor:
        """The vector that holds one explanation for each target."""
        mask = np.zeros(sum(self.sizes), np.float32)
        starts = self.fields.graph.features.indptr
        for found, (rows, on_features, edges, on_edges) in zip(explanations, self._parts, strict=True):
            mask[on_edges] = _lookup(found.edges, found.edge_mask, edges)
            if np.array_equal(found.rows, rows):
                mask[on_features] = found.feature_mask
            else:
                theirs, ours = row_entries(starts, found.rows)[0], row_entries(starts, rows)[0]
                mask[on_features] = _lookup(theirs, found.feature_mask, ours)
        mask[self.loops] = 1
        return torch.from_numpy(mask)

    @cached_property
    def _parts(self) -> list[tuple[Ints, Ints, Ints, Ints]]:
        """For each target: its nodes, their features' places in the mask, its edges, and their places."""
        fields = self.fields
        return [
            (fields.nodes[own], row_entries(fields.feature_rows.indptr, own)[0], fields.edges[at], self.sizes[0] + at)
            for own, at in fields.parts
        ]


@dataclass(eq=False)
class Batch(Layout):
    """`forward` takes the two parts of a mask and gives each target's log-probabilities.

    A loop's mask must be 1, since loops are the model's own and no part of an explanation.
    """

    forward: Callable[[Tensor, Tensor], Tensor]

    def __call__(self, mask: Tensor) -> Tensor:
        return self.forward(*mask.split(self.sizes))


def _scramble(counters: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of SplitMix64. NumPy's generators cannot be read at arbitrary positions in bulk."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        counters = (counters ^ (counters >> shift)) * np.uint64(factor)
    return counters ^ (counters >> np.uint64(31))


def _lookup(keys: Ints, values: Floats, wanted: Ints) -> Floats:
    order = np.argsort(keys)
    return np.append(values[order], np.float32(0))[find(keys[order], wanted)]
