"""Funke et al., Zorro: Valid, Sparse, and Stable Explanations in Graph Neural Networks (TKDE 2022)."""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array

from bench.plugins.graph.compute.batch import Batch
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.copies import Copies
from bench.plugins.graph.explainers.attribution import slope
from bench.plugins.graph.explanation import Explanation, feature_cells
from bench.plugins.graph.graph import Flags, Floats, Ints

_Count = Annotated[int, (1, 100_000)]
_BATCHES_HELD = 8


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
    places: Ints
    columns: Ints
    truth: Floats
    noise: Floats


class Distortion:
    """A target's prediction when all but some features of some nodes are replaced by noise, the same at every call."""

    def __init__(self, classifier: Classifier, copies: Copies, pool: csr_array, samples: int) -> None:
        self._copies, self._width, self._samples = copies, pool.shape[1], samples
        self._firsts = range(0, samples, copies.count)
        self._draws = lru_cache(_BATCHES_HELD)(lambda first: _draw(classifier, copies, noise_rows(copies, pool, first)))
        self._messages = torch.ones(len(copies.batch.fields.edges))

    def fidelity(self, nodes: Flags, columns: Flags) -> tuple[float, float]:
        """The share of draws that keep the predicted class, and its mean probability."""
        answers = []
        for draws in map(self._draws, self._firsts):
            values = np.where(nodes.take(draws.places) & columns.take(draws.columns), draws.truth, draws.noise)
            answers.append(draws.batch.forward(torch.from_numpy(values), self._messages))
        log_probs, predicted = torch.cat(answers)[: self._samples].numpy(), self._copies.predicted
        return float((log_probs.argmax(axis=1) == predicted).mean()), float(np.exp(log_probs[:, predicted]).mean())

    @torch.enable_grad()
    def candidates(self) -> list[Ints]:
        """The nodes and the columns, by what revealing each gains to first order, halfway from noise to truth."""
        copies, width = self._copies, self._width
        of_nodes, of_columns = np.zeros(len(copies.nodes)), np.zeros(width)
        for first, draws in zip(self._firsts, map(self._draws, self._firsts), strict=True):
            halfway = torch.from_numpy((draws.truth + draws.noise) / 2).requires_grad_()
            output = draws.batch.forward(halfway, self._messages)[: self._samples - first, copies.predicted]
            gains = slope(output, halfway) * (draws.truth - draws.noise)
            of_nodes += np.bincount(draws.places, gains, len(of_nodes))
            of_columns += np.bincount(draws.columns, gains, width)
        ties = copies.noise(copies.nodes), copies.noise(-1 - np.arange(width))
        return [np.lexsort((chance, -gains)) for chance, gains in zip(ties, (of_nodes, of_columns), strict=True)]


def noise_rows(copies: Copies, pool: csr_array, first: int) -> csr_array:
    """A row of the pool for each node of the batch, whose copies stand for the draws from `first` on."""
    fields, count = copies.batch.fields, pool.shape[0]
    chance = copies.noise((1 + first + fields.owners) * count + fields.nodes)
    return pool[(chance.astype(np.float64) * count).astype(np.int64)]


def _draw(classifier: Classifier, copies: Copies, noise: csr_array) -> _Draws:
    # One sum lines up the entries of both.
    both = copies.batch.fields.feature_rows + noise * np.complex64(1j)
    ones = csr_array((np.ones(both.nnz, np.float32), both.indices, both.indptr), both.shape)
    places, columns = np.repeat(copies.places, np.diff(both.indptr)), both.indices.astype(np.int64)
    batch = classifier.with_features(copies.batch, ones)
    return _Draws(batch, places, columns, both.data.real.copy(), both.data.imag.copy())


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
