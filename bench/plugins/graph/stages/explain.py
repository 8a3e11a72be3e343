"""Explaining the targets."""

from collections.abc import Callable
from typing import Any

from bench.core import seeds
from bench.core.errors import ContractError
from bench.core.guard import unchanged
from bench.core.job import Job
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explanation import Explanation, Kind
from bench.plugins.graph.graph import Floats, Graph, Ints, Split
from bench.plugins.graph.stages.train import Fitted, untouched
from bench.plugins.graph.subjects import Explained

Masks = list[tuple[int, Ints, Floats, Ints, Floats, Floats, tuple[Kind, ...]]]
"""What the store keeps of explanations: all but their graph."""


def explain(job: Job, graph: Graph, split: Split, model: Fitted) -> Masks:
    classifier = model.on(graph.without_labels())
    with untouched(classifier):
        found = run_explainer(job.plugin("explainer"), classifier, split.targets, job["seed"])
    return [(one.node, one.edges, one.edge_mask, one.rows, one.feature_mask, one.node_mask, one.kinds) for one in found]


def score_explanations(job: Job, graph: Graph, split: Split, model: Fitted, explanations: Masks) -> Any:
    classifier, unlabelled = model.on(graph), model.on(graph.without_labels())

    def again(other: Graph, run: int) -> list[Explanation]:
        shown = unlabelled if other is graph else unlabelled.on(other.without_labels())
        return run_explainer(job.plugin("explainer"), shown, split.targets, job["seed"], run)

    subject = Explained(classifier, split, restore(explanations, graph), again, job.rng("noise"))
    with untouched(classifier), unchanged("the masks", lambda: [part for masks in explanations for part in masks]):
        return job.plugin("metric")(subject)


def restore(explanations: Masks, graph: Graph) -> list[Explanation]:
    return [Explanation(graph, *masks) for masks in explanations]


def run_explainer(
    explainer: Callable[..., Any], classifier: Classifier, nodes: Ints, seed: int, run: int = 0
) -> list[Explanation]:
    found = explainer(classifier, nodes.copy(), seeds.derive(seed, "explain", run))
    if not (isinstance(found, list) and all(isinstance(one, Explanation) for one in found)):
        raise ContractError(f"an explainer must return a list of Explanation, not {type(found).__name__}")
    if [one.node for one in found] != nodes.tolist():
        raise ContractError(f"an explainer must return one Explanation for each of its {len(nodes)} nodes, in order")
    for one in found:
        one.check()
    return found
