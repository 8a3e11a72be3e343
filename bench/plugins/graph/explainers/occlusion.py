"""Zeiler and Fergus's occlusion (ECCV 2014), on edges."""

import numpy as np

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.compute.removal import fall, without_edges
from bench.plugins.graph.explainers.attribution import scaled
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Ints


def occlusion(classifier: Classifier, nodes: Ints, seed: int) -> list[Explanation]:
    """The fall in the predicted class's probability when one undirected edge is deleted, over the largest fall.

    The edge is really deleted, so degrees and attention change with it. A rise scores 0. Only the
    receptive field's edges are tried, even for a model that looks further.
    """
    graph, shown = classifier.graph, np.flatnonzero(classifier.kept)
    fields = [shown[edges] for _, edges in receptive_fields(classifier.cleaned, nodes, classifier.model.hops)]
    undirected = [graph.undirected_pairs(edges) for edges in fields]
    counts = [len(pairs) for pairs, _ in undirected]
    askers = np.repeat(nodes, counts)
    after = without_edges(classifier, askers, [one for pairs, _ in undirected for one in pairs[:, None]])
    falls = np.split(fall(classifier, askers, after), np.cumsum(counts))[:-1]
    return [
        Explanation.of(graph, node, edges, nodes[:0], {"edges": scaled(own)[pair]})
        for node, edges, (_, pair), own in zip(nodes.tolist(), fields, undirected, falls, strict=True)
    ]
