"""Funke et al., Zorro: Valid, Sparse, and Stable Explanations in Graph Neural Networks (TKDE 2022)."""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array

from bench.plugins.graph.compute.batch import Batch
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.copies import Copies
from bench.plugins.graph.explainers.attribution import slope
from bench.plugins.graph.explanation import Explanation, feature_cells
from bench.plugins.graph.graph import Flags, Floats, Ints, row_entries

_Count = Annotated[int, (1, 100_000)]
_ENTRIES_HELD = 25_000_000
"""The most features, true or noise, that are kept between steps. Each takes about 25 bytes."""


def zorro(
    classifier: Classifier,
    nodes: Ints,
    seed: int,
    *,
    tau: Annotated[float, (0, 1)] = 0.85,
    samples: _Count = 20,
    choices: _Count = 1,
    growth: Annotated[float, (0, 10)] = 0.5,
) -> list[Explanation]:
    """Few nodes and features that keep the predicted class in a share `tau` of draws when all else is noise.

    Each greedy step tries the next `choices` blocks of nodes and of features, and takes the best. A block
    has `growth` times as many as are chosen of its kind, and at least one. The paper has samples=100,
    choices=10 and growth=0. It orders the candidates by trying each alone, where this reads one gradient.
    Equal fidelities are told apart by the class's mean probability. Only the first explanation is sought.
    """
    graph = classifier.graph
    pool = shuffled_columns(graph.features, np.random.default_rng(seed))
    found = []
    for node in nodes.tolist():
        copies = Copies(classifier, node, samples, seed)
        on_nodes, on_columns = select(Distortion(classifier, copies, pool, samples), tau, choices, growth)
        rows = copies.nodes[on_nodes]
        on_cells = on_columns[feature_cells(graph, rows)[:, 1]].astype(np.float32)
        found.append(copies.explanation(rows, {"nodes": np.ones(len(rows), np.float32), "features": on_cells}))
    return found


def shuffled_columns(features: csr_array, rng: np.random.Generator) -> csr_array:
    """Rows of noise: each value is one of its column's, whatever the row's other values are."""
    columns = features.tocsc()
    rows = [rng.choice(features.shape[0], count, replace=False) for count in np.diff(columns.indptr).tolist()]
    columns.indices = np.concatenate(rows).astype(columns.indices.dtype)
    return columns.tocsr()


class _Draws(NamedTuple):
    """Copies of a field with an entry wherever the truth or the noise is not zero. Its mask is its features."""

    batch: Batch
    first: int
    truth: Floats
    noise: Floats


class Distortion:
    """A target's prediction when all but some features of some nodes are replaced by noise, the same at every call."""

    def __init__(self, classifier: Classifier, copies: Copies, pool: csr_array, samples: int) -> None:
        self._classifier, self._copies, self._pool, self._samples = classifier, copies, pool, samples
        self._held: list[_Draws] = []
        self._messages = torch.ones(len(copies.batch.fields.edges))

    def fidelity(self, nodes: Flags, columns: Flags) -> tuple[float, float]:
        """The share of draws that keep the predicted class, and its mean probability."""
        answers = []
        for draws in self._draws():
            rows = draws.batch.fields.feature_rows
            entries, _ = row_entries(rows.indptr, np.flatnonzero(nodes[self._copies.places]))
            shown, values = entries[columns[rows.indices[entries]]], draws.noise.copy()
            values[shown] = draws.truth[shown]
            answers.append(draws.batch.forward(torch.from_numpy(values), self._messages))
        log_probs, predicted = torch.cat(answers)[: self._samples].numpy(), self._copies.predicted
        return float((log_probs.argmax(axis=1) == predicted).mean()), float(np.exp(log_probs[:, predicted]).mean())

    @torch.enable_grad()
    def candidates(self) -> list[Ints]:
        """The nodes and the columns, by what revealing each gains to first order, halfway from noise to truth."""
        copies, width = self._copies, self._pool.shape[1]
        of_nodes, of_columns = np.zeros(len(copies.nodes)), np.zeros(width)
        for draws in self._draws():
            halfway = torch.from_numpy((draws.truth + draws.noise) / 2).requires_grad_()
            output = draws.batch.forward(halfway, self._messages)[: self._samples - draws.first, copies.predicted]
            gains = slope(output, halfway) * (draws.truth - draws.noise)
            rows = draws.batch.fields.feature_rows
            of_nodes += np.bincount(np.repeat(copies.places, np.diff(rows.indptr)), gains, len(of_nodes))
            of_columns += np.bincount(rows.indices, gains, width)
        ties = copies.noise(copies.nodes), copies.noise(-1 - np.arange(width))
        return [np.lexsort((chance, -gains)) for chance, gains in zip(ties, (of_nodes, of_columns), strict=True)]

    def _draws(self) -> Iterator[_Draws]:
        yield from self._held
        entries, step = sum(len(draws.noise) for draws in self._held), self._copies.count
        for first in range(len(self._held) * step, self._samples, step):
            # One sum lines up the entries of both.
            both = self._copies.batch.fields.feature_rows + noise_rows(self._copies, self._pool, first) * np.complex64(
                1j
            )
            ones = csr_array((np.ones(both.nnz, np.float32), both.indices, both.indptr), both.shape)
            batch = self._classifier.with_features(self._copies.batch, ones)
            draws = _Draws(batch, first, both.data.real.copy(), both.data.imag.copy())
            if (entries := entries + both.nnz) <= _ENTRIES_HELD:
                self._held.append(draws)
            yield draws


def noise_rows(copies: Copies, pool: csr_array, first: int) -> csr_array:
    """A row of the pool for each node of the batch, whose copies stand for the draws from `first` on."""
    fields, count = copies.batch.fields, pool.shape[0]
    chance = copies.noise((1 + first + fields.owners) * count + fields.nodes)
    return pool[(chance.astype(np.float64) * count).astype(np.int64)]


def select(distortion: Distortion, tau: float, choices: int, growth: float) -> tuple[Flags, Flags]:
    """The chosen nodes and columns. Nothing is revealed without one of each, so it starts from the first of both."""
    orders = distortion.candidates()
    chosen = [np.arange(len(order)) == order[0] for order in orders]
    reached = distortion.fidelity(*chosen)
    while reached[0] < tau and not all(flags.all() for flags in chosen):
        trials = []
        for kind, (order, flags) in enumerate(zip(orders, chosen, strict=True)):
            left, step = order[~flags[order]], max(1, math.ceil(growth * flags.sum()))
            for start in range(0, min(len(left), choices * step), step):
                trial = [own.copy() for own in chosen]
                trial[kind][left[start : start + step]] = True
                trials.append((distortion.fidelity(*trial), trial))
        reached, chosen = max(trials, key=lambda tried: tried[0])
    return chosen[0], chosen[1]
