"""One target many times over, for explainers that search among masks."""

import numpy as np

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.noise import streams_of, uniform
from bench.plugins.graph.explanation import Explanation, Kind
from bench.plugins.graph.graph import Floats, Ints


class Copies:
    """As many copies of a target's field as fit one `batch`, up to `count`.

    `nodes` are the field's, sorted, and `places` says which of them each node of the batch is.
    """

    def __init__(self, classifier: Classifier, node: int, count: int, seed: int) -> None:
        self.node, self._seed = node, seed
        self.batch = next(classifier.batches(np.full(count, node)))
        self.count = len(self.batch.targets)
        self.predicted = int(classifier.log_probs[node].argmax())
        fields = self.batch.fields
        self.nodes = np.sort(fields.nodes[fields.owners == 0])
        self.places = np.searchsorted(self.nodes, fields.nodes)
        self.edges = fields.edges[(fields.owners[fields.destinations] == 0) & (fields.edges >= 0)]

    def noise(self, keys: Ints) -> Floats:
        return target_noise(self._seed, self.node, keys)

    def explanation(self, rows: Ints, masks: dict[Kind, Floats]) -> Explanation:
        return Explanation.of(self.batch.fields.graph, self.node, self.edges, rows, masks)


def target_noise(seed: int, node: int, keys: Ints) -> Floats:
    """Uniform in (0, 1), and the same for that target and key on any graph."""
    return uniform(streams_of(np.array([node], np.uint64) + np.uint64(seed)), keys)
