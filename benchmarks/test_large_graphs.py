"""CPU time and peak memory of the graph stages on `scale-free` graphs with ten edges for each node.

A task reads its inputs from the store and writes its result there, as in a worker. Memory does not depend on the
epochs, so there are few. The million nodes take some minutes and several gigabytes: pick them with `-k million`.
"""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy.sparse import vstack

from bench.core.errors import NotApplicable, Unavailable
from bench.core.store import Store
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.datasets.scale_free import scale_free
from bench.plugins.graph.explainers.gnnexplainer import gnnexplainer
from bench.plugins.graph.graph import Graph
from bench.plugins.graph.poisoning.stages import poison
from bench.plugins.graph.stages import attack, explain, prepare, train
from bench.plugins.graph.stages.oracle import oracle_for
from benchmarks.cost import measured, needs_linux
from tests.graph.samples import built_in, job_for

pytestmark = needs_linux
SIZES = {"10k": 10_000, "100k": 100_000, "million": 1_000_000}
DEFENSES = ["none", "jaccard", "jaccard-light", "adv-training", "gnnguard"]
ONE_QUERY = [f"{kind}-{move}" for kind in ("guided", "random") for move in ("add", "features", "remove", "rewire")]
FEW = {"gcn": {"epochs": 2, "lr": 0.05}, "gnnguard": {"epochs": 2, "lr": 0.05}, "gnnexplainer": {"epochs": 5}}
FEW |= {"stability": {"draws": 1}} | {name: {"steps": 5} for name in ("pgd", "minmax", "integrated-gradients")}
FEW |= {name: {"sample": 16, "steps": 5} for name in ("pgexplainer", "graphmask")}
TARGETS = 10


class Tasks:
    def __init__(self, folder, nodes, targets=TARGETS):
        torch.set_num_threads(1)
        self.store, self.figures = Store(folder), {}
        self._parameters = FEW | {"scale-free": {"nodes": nodes, "edges": 10 * nodes}}
        self._settings = {"targets": targets, "same_targets": False, "budget": "0.05", "queries": 50}
        self.run("load", prepare.load, "graph", dataset="scale-free")
        self.run("split", prepare.split, "split", ["graph"])

    def run(self, label, stage, output, inputs=(), **values):
        torch.manual_seed(0)
        job = job_for(self._parameters, **self._settings | values)
        with measured(self.figures, label):
            self.store[output] = stage(job, *(self.store[name] for name in inputs))


VICTIM = ["graph", "split", "model"]
EXPLAINED = [*VICTIM, "masks"]


@pytest.fixture(params=SIZES)
def nodes(request):
    if request.param == "million" and "million" not in request.config.getoption("keyword"):
        pytest.skip("pick it with -k million")
    return SIZES[request.param]


@pytest.mark.parametrize("defense", DEFENSES)
def test_main_suite(nodes, defense, benchmark, tmp_path):
    """Every kind of task under every defense, and every kind of metric and attack without one."""
    tasks, some = Tasks(tmp_path, nodes), slice(None if defense == "none" else 1)
    run = partial(tasks.run, explainer="gnnexplainer")

    def everything():
        run(f"{defense}: train", train.train, "model", VICTIM[:2], model="gcn", defense=defense)
        run(f"{defense}: explain", explain.explain, "masks", VICTIM)
        for name in ONE_QUERY[some]:
            run(f"{defense}: {name}", attack.attack, "attacked", EXPLAINED, attack=name)
            assert tasks.store["attacked"].correct.any()
        for name in ["edges_kept", "accuracy"][some]:
            run(f"{defense}: {name}", train.score_model, "score", VICTIM, metric=name)
        for name in ["stability", "consistency", "fidelity", "sparsity"][some]:
            run(f"{defense}: {name}", explain.score_explanations, "score", EXPLAINED, metric=name)
        if defense in ("none", "gnnguard"):
            hub = np.bincount(tasks.store["graph"].edges[0]).argmax()
            tasks.store["split"] = replace(tasks.store["split"], targets=np.array([hub]))
            run(f"{defense}: explain the largest hub", explain.explain, "masks", VICTIM)

    benchmark.pedantic(everything)
    benchmark.extra_info.update(tasks.figures)
    assert max(peak for _, peak in tasks.figures.values()) < 16


def test_cost_of_a_node(nodes, benchmark):
    """The same 50 neighbourhoods, in a graph of 2,000 nodes that lies beside a larger one. Set-up is not timed."""
    torch.set_num_threads(1)
    small, large = (Graph.from_pyg(scale_free(nodes=count, edges=10 * count)) for count in (2000, nodes))
    edges, labels = np.hstack([small.edges, large.edges + 2000]), np.append(small.labels, large.labels)
    whole = Graph(vstack([small.features, large.features], format="csr"), edges, labels, class_count=8)
    model = train.train(job_for(FEW, model="gcn", defense="none"), small, prepare.split_nodes(small, 0)).model
    classifier, targets, figures = Classifier(model, whole), np.arange(51), {}

    def each(label, work):
        """After a first call, which builds what all nodes share."""
        work(slice(2))
        started = time.process_time()
        result = work(slice(1, None))
        figures[label] = 1000 * (time.process_time() - started) / 50
        return result

    def attacked(job, part):
        needs, edits = job.declared("attack").needs, []
        for target in aims[part]:
            oracle = oracle_for(classifier, target, needs, 20, lambda _, node=target.node: found[node])
            edits.append(job.plugin("attack")(target, oracle, job.rng(target.node)))
        classifier.edited(targets[part], edits)

    found = [*gnnexplainer(classifier, targets[:1], 0, epochs=20)]
    found += benchmark.pedantic(each, ("explain", lambda part: gnnexplainer(classifier, targets[part], 0, epochs=20)))
    for name in ("guided-add", "guided-features", "guided-remove", "guided-rewire", "random-search"):
        job = job_for({}, attack=name, budget="0.05")
        aims = list(attack._targets(job, classifier, targets, whole))
        each(name, partial(attacked, job))
    # Not local: an explainer may look anywhere, so it is handed the whole edited graph.
    started = time.process_time()
    gnnexplainer(classifier.after(aims[1].flip([0])), targets[1:2], 0, epochs=20)
    figures["explain after an edit"] = 1000 * (time.process_time() - started)
    benchmark.extra_info.update(figures)
    print(f"\n{nodes:,} nodes, ms a node:", ", ".join(f"{name} {cost:.2f}" for name, cost in figures.items()))


@pytest.mark.parametrize("count", [2_000, 20_000])
def test_other_suites(count, benchmark, tmp_path):
    """The methods of graph-attacks, graph-poisoning and explainers, on two targets."""
    tasks = Tasks(tmp_path, count, targets=2)
    run = partial(tasks.run, explainer="gnnexplainer")

    def everything():
        for name in sorted(built_in("defense").keys() - DEFENSES):
            run(name, train.train, "model", VICTIM[:2], model="gcn", defense=name)
        run("none", train.train, "model", VICTIM[:2], model="gcn", defense="none")
        for name in sorted(built_in("explainer").keys() - {"attention", "gnnexplainer"}):
            run(name, explain.explain, "masks", VICTIM, explainer=name)
        run("gnnexplainer", explain.explain, "masks", VICTIM)
        for name in ("fidelity_plus", "fidelity_minus", "feature_fidelity_plus"):
            run(name, explain.score_explanations, "score", EXPLAINED, metric=name)
        for name in ("random-search", "genetic", "cluster-search", "decoy", "nettack", "fga", "pgd", "prbcd", "grbcd"):
            run(name, attack.attack, "attacked", EXPLAINED, attack=name, budget="0.002", queries=10)
        for name in ("random-poison", "dice", "nettack-poison", "minmax", "metattack"):
            with suppress(NotApplicable, Unavailable):
                run(name, poison, "poison", VICTIM[:2], attack=name, budget="0.0001")

    benchmark.pedantic(everything)
    benchmark.extra_info.update(tasks.figures)
