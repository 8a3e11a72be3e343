"""Sundararajan et al., Axiomatic Attribution for Deep Networks (ICML 2017)."""

from typing import Annotated

import numpy as np
from scipy.special import roots_sh_legendre

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explainers.attribution import attributed, slope_at
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Ints


def integrated_gradients(
    classifier: Classifier, nodes: Ints, seed: int, *, steps: Annotated[int, (2, 10_000)] = 50
) -> list[Explanation]:
    """The predicted class's gradient, summed along the line from no features and no messages to the input.

    These are Captum's values for the log-probability, by Gauss-Legendre quadrature, over each kind's
    largest. Negative ones score 0.
    """
    levels, weights = (part.tolist() for part in roots_sh_legendre(steps))
    found = []
    for batch in classifier.batches(nodes):
        total = np.zeros(sum(batch.sizes), np.float32)
        for level, weight in zip(levels, weights, strict=True):
            total += weight * slope_at(classifier, batch, level)
        found += attributed(batch, total)
    return found
