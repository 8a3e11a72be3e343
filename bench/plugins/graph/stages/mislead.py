"""Judging an attack on the explanation: the label must stay, and the top edges must move."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench.core.job import Job
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.explanation import Explanation, lookup
from bench.plugins.graph.graph import Floats, Graph, Ints, Split
from bench.plugins.graph.metrics.top import membership, top_size
from bench.plugins.graph.stages.attack import Evasion
from bench.plugins.graph.stages.explain import Masks, run_explainer
from bench.plugins.graph.stages.train import Fitted
from bench.plugins.graph.subjects import Attacked

TOP_SHARE = 0.2
_MOVED = 0.5


def mislead(job: Job, graph: Graph, split: Split, model: Fitted, explanations: Masks, proposed: Evasion) -> Attacked:
    """Each edited graph is explained with the seed of the clean one, so that only the edit moves the mask."""
    classifier = model.on(graph.without_labels())
    shifts = np.zeros((len(split.targets), 2))
    for position, before in enumerate(explanations.on(classifier.graph)):
        if proposed.robust[position] and (edit := proposed.proposals[position]):
            shown = classifier.after(edit)
            (after,) = run_explainer(job.plugin("explainer"), shown, np.array([before.node]), job["seed"])
            shifts[position] = list(shift(classifier, before, after))
    return replace(proposed, fooled=shifts[:, 0] >= _MOVED - 1e-6, shifts=shifts, proposals=())


def shift(classifier: Classifier, before: Explanation, after: Explanation) -> Iterator[float]:
    """The share of the top that is lost: among all edges, and among those that the clean field has."""
    (keys, scores), (new_keys, new_scores) = (_ranking(found, classifier.model.hops) for found in (before, after))
    size = top_size(TOP_SHARE, len(keys))
    if not scores.any():
        yield from (0.0, 0.0)
        return
    top = membership(scores, size)
    among_all = lookup(new_keys, membership(new_scores, size), keys)
    for later in (among_all, membership(lookup(new_keys, new_scores, keys), size)):
        yield max(1 - float(np.minimum(top, later).sum() / top.sum()), 0.0)


def _ranking(found: Explanation, hops: int) -> tuple[Ints, Floats]:
    ((_, field),) = receptive_fields(found.graph, np.array([found.node]), hops)
    pairs, scores = found.edge_scores(field)
    return found.graph.edge_keys(pairs.T), scores
