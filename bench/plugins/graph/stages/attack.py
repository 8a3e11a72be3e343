"""Attacking the targets. The attack proposes; budgets, queries and success are judged here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench.core.errors import ContractError, NotApplicable
from bench.core.guard import unchanged
from bench.core.job import Job
from bench.core.oracle import Oracle
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import UNLABELLED, Graph, Ints, Split
from bench.plugins.graph.stages.explain import Masks, restore, run_explainer
from bench.plugins.graph.stages.train import Fitted
from bench.plugins.graph.subjects import Attacked
from bench.plugins.graph.threat import VIEWS, Target, budgets, spent


def attack(job: Job, graph: Graph, split: Split, model: Fitted, explanations: Masks | None = None) -> Attacked:
    needs = job.declared("attack").needs
    if "evasion" not in needs:
        raise ContractError("an attack must declare its threat model with @graph.attack(sees=..., changes=...)")
    # Neither the attack's graph nor the one inside an explanation has labels.
    labels, graph = graph.labels, replace(graph, labels=np.full_like(graph.labels, UNLABELLED), public=())
    if needs & {"edges", "rewiring"} and not graph.undirected:
        raise NotApplicable("an attack on the structure needs an undirected graph")
    classifier = model.on(graph)
    correct = classifier.log_probs[split.targets].argmax(dim=1).numpy() == labels[split.targets]
    nodes = split.targets[correct]
    published = {found.node: found for found in restore(explanations or [], graph)}
    propose = job.plugin("attack")
    edits, counts = [], np.zeros((3, len(correct)), np.int64)
    with unchanged("the graph", graph.arrays):
        for position, target in zip(np.flatnonzero(correct), _targets(job, classifier, nodes, labels), strict=True):
            oracle = _oracle(job, classifier, target, published.get(target.node))
            edits.append(propose(target, oracle, job.rng("attack", target.node)))
            counts[:, position] = (
                oracle.settle(),
                spent(edits[-1], target, needs),
                target.edge_budget + target.feature_budget,
            )
    fooled = np.zeros_like(correct)
    if edits:
        fooled[correct] = classifier.edited(nodes, edits).argmax(dim=1).numpy() != labels[nodes]
    return Attacked(correct, correct & ~fooled, fooled, *counts)


def score_attack(job: Job, attacked: Attacked) -> Any:
    with unchanged("the outcomes", lambda: [part for part in vars(attacked).values() if part is not None]):
        return job.plugin("metric")(attacked)


def _targets(job: Job, classifier: Classifier, nodes: Ints, labels: Ints) -> Iterator[Target]:
    graph, needs = classifier.graph, job.declared("attack").needs
    fields = receptive_fields(graph, nodes, classifier.model.hops)
    for node, (rows, edges) in zip(nodes.tolist(), fields, strict=True):
        pairs = graph.undirected_pairs(edges)[0]
        edge_count = graph.adjacency.nnz // 2 if job["budget_of"] == "graph" else len(pairs)
        on_edges, on_features = budgets(job["budget"], graph, node, edge_count)
        allowed = on_edges * bool(needs & {"edges", "rewiring"}), on_features * ("features" in needs)
        yield Target(graph, node, int(labels[node]), rows, pairs, *allowed)


def _oracle(job: Job, classifier: Classifier, target: Target, published: Explanation | None) -> Oracle[Edit]:
    needs = job.declared("attack").needs

    def explained(edit: Edit) -> Explanation:
        if published and not edit:
            return published
        shown = classifier.on(edit.applied_to(target.graph))
        return run_explainer(job.plugin("explainer"), shown, np.array([target.node]), job["seed"])[0]

    def evaluate(edits: Sequence[Edit], views: Sequence[str]) -> list[Any]:
        try:
            for edit in edits:
                spent(edit, target, needs)
        except ContractError as error:
            oracle.refuse(f"in a query, {error}")
        answers: dict[str, Any] = {}
        if "explanation" in views:
            answers["explanation"] = [explained(edit) for edit in edits]
        if {"label", "scores"} & set(views):
            scores = classifier.edited(np.full(len(edits), target.node), edits).exp().numpy()
            answers |= {"scores": scores, "label": scores.argmax(axis=1)}
        return [answers[view] for view in views]

    oracle = Oracle(evaluate, needs & VIEWS, job["queries"])
    return oracle
