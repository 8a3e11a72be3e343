"""What an explainer works on: some targets, and the model as a function of their masks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bench.plugins.graph.compute.fields import LOOP, Fields
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Floats, Ints, find, row_entries


@dataclass(eq=False)
class Batch:
    """All masks of a batch are one vector: first the fields' non-zero features, then their edge slots.

    `forward` takes those two parts and gives each target's log-probabilities. A loop's mask must
    be 1, since loops are the model's own and no part of an explanation.
    """

    targets: Ints
    fields: Fields
    forward: Callable[[Tensor, Tensor], Tensor]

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

    def __call__(self, mask: Tensor) -> Tensor:
        return self.forward(*mask.split(self.sizes))

    def draw(self, sample: Callable[[int, int, int], Floats]) -> Floats:
        """A mask made target by target: `sample(node, features, edges)` gives that many values in all."""
        mask = np.zeros(sum(self.sizes), np.float32)
        for node, (_, on_features, _, on_edges) in zip(self.targets.tolist(), self._parts, strict=True):
            mask[np.concatenate([on_features, on_edges])] = sample(node, len(on_features), len(on_edges))
        return mask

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


def _lookup(keys: Ints, values: Floats, wanted: Ints) -> Floats:
    order = np.argsort(keys)
    return np.append(values[order], np.float32(0))[find(keys[order], wanted)]
