import numpy as np

from bench.core import seeds
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Floats, Ints


def random(classifier: Classifier, nodes: Ints, seed: int) -> list[Explanation]:
    """The control: uniform noise on the edges and non-zero features that reach the node."""

    def sample(node: int, features: int, edges: int) -> Floats:
        return seeds.stream(seed, node).random(features + edges, np.float32)

    return [found for batch in classifier.batches(nodes) for found in batch.explanations(batch.draw(sample))]
