"""A model's answers once some edges are deleted, on any graph."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.graph import Ints


def without_edges(classifier: Classifier, nodes: Ints, removals: Sequence[Ints]) -> Tensor:
    """Each node's log-probabilities when every edge between its own pairs of nodes is gone."""
    graph, model = classifier.graph, classifier.model
    edits = [Edit(remove=pairs) for pairs in removals]
    simple = graph.undirected and not graph.repeats
    if edits and simple and (model.tuned or model.locality):
        return classifier.edited(nodes, edits)
    # A pass over the whole graph answers for every node that asks about the same edges.
    askers = defaultdict(list)
    for position, edit in enumerate(edits):
        askers[edit.remove.tobytes()].append(position)
    answers = torch.empty(len(nodes), classifier.log_probs.shape[1])
    for same in askers.values():
        answers[same] = classifier.after(edits[same[0]]).everywhere()[nodes[same]]
    return answers


def fall(classifier: Classifier, nodes: Ints, after: Tensor) -> np.ndarray:
    """How far the probability of each node's predicted class falls; 0 where only rounding moves it.

    It is the rise of the other classes, which keeps its digits when the model is nearly certain.
    """
    before = classifier.log_probs[nodes]
    predicted = before.argmax(dim=1, keepdim=True)
    old, new = (side.double().exp().scatter(1, predicted, 0).sum(dim=1).numpy() for side in (before, after))
    return np.where(np.isclose(new, old, rtol=1e-5, atol=0), 0, (new - old).clip(-1, 1))
