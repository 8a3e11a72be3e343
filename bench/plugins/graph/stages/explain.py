"""Explaining the targets."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from bench.core import seeds
from bench.core.errors import ContractError
from bench.core.guard import unchanged
from bench.core.job import Job
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explanation import Explanation, Kind
from bench.plugins.graph.graph import Floats, Graph, Ints, Split
from bench.plugins.graph.stages.train import Fitted, untouched
from bench.plugins.graph.subjects import Explained


class Masks(NamedTuple):
    """What the store keeps of explanations: all but their graph, and the CPU time that they took."""

    parts: list[tuple[int, Ints, Floats, Ints, Floats, Floats, tuple[Kind, ...]]]
    seconds: float

    def on(self, graph: Graph) -> list[Explanation]:
        return [Explanation(graph, *own) for own in self.parts]


def explain(job: Job, graph: Graph, split: Split, model: Fitted) -> Masks:
    classifier = model.on(graph.without_labels())
    with untouched(classifier):
        started = time.process_time()
        found = run_explainer(job.plugin("explainer"), classifier, split.targets, job["seed"])
        seconds = time.process_time() - started
    parts = [
        (one.node, one.edges, one.edge_mask, one.rows, one.feature_mask, one.node_mask, one.kinds) for one in found
    ]
    return Masks(parts, seconds)


def score_explanations(job: Job, graph: Graph, split: Split, model: Fitted, explanations: Masks) -> Any:
    classifier, unlabelled = model.on(graph), model.on(graph.without_labels())

    def again(other: Graph, run: int) -> list[Explanation]:
        shown = unlabelled if other is graph else unlabelled.on(other.without_labels())
        return run_explainer(job.plugin("explainer"), shown, split.targets, job["seed"], run)

    seconds = {"train": model.seconds, "explain": explanations.seconds}
    subject = Explained(classifier, split, explanations.on(graph), again, job.rng("noise"), seconds)
    with untouched(classifier), unchanged("the masks", lambda: [part for own in explanations.parts for part in own]):
        return job.plugin("metric")(subject)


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
