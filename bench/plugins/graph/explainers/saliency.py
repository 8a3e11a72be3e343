"""Simonyan et al., Deep Inside Convolutional Networks (ICLR workshop 2014)."""

import numpy as np

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explainers.attribution import attributed, slope_at
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Ints


def saliency(classifier: Classifier, nodes: Ints, seed: int) -> list[Explanation]:
    """The size of the predicted class's gradient for each feature and each edge's messages.

    These are Captum's values for the log-probability, over each kind's largest. Only non-zero features get one.
    """
    found = []
    for batch in classifier.batches(nodes):
        gradient = slope_at(classifier, batch, 1.0)
        # A mask multiplies its feature, so its gradient is the feature's own times the feature.
        gradient[: batch.sizes[0]] /= batch.fields.feature_rows.data
        found += attributed(batch, np.abs(gradient))
    return found
