"""What a defense costs on the clean graph."""

from bench.core.declare import Score, metric
from bench.plugins.graph.metrics.mean import SHARE, mean
from bench.plugins.graph.subjects import Trained


@metric(on="model", better="higher", range=SHARE)
def accuracy(trained: Trained) -> Score:
    """Share of all test nodes classified correctly on the clean graph."""
    classifier, nodes = trained.classifier, trained.split.test
    return mean(classifier.log_probs[nodes].argmax(dim=1).numpy() == classifier.graph.labels[nodes])


@metric(on="model", better="neither", range=SHARE)
def edges_kept(trained: Trained) -> Score:
    """Share of the graph's edges that the defense leaves, after its cleaning and its first layer's pruning."""
    return mean(trained.classifier.used, "the graph has no edges")
