"""Small graphs, and PyG's own answers to check ours against."""

import copy
from functools import cache
from importlib.metadata import entry_points

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.utils import to_undirected

from bench.core import seeds
from bench.core.job import Job
from bench.core.task import Call
from bench.plugins.graph.api import explain_nodes
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.compute.model import private_copy
from bench.plugins.graph.compute.relaxed import relax
from bench.plugins.graph.explainers.gnnexplainer import initial_logits
from bench.plugins.graph.graph import Graph
from bench.plugins.graph.threat import Target

HUB, LOOPED, ISOLATED, FEATURELESS = 0, 1, 59, 58


def awkward_graph(binary=False):
    """Three communities, with a hub, a self-loop, an isolated node, a node without features and unsorted edges."""
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 3
    own = np.arange(24) % 3 == labels[:, None]
    x = (rng.random((60, 24)) < np.where(own, 0.5, 0.1)) * (1 if binary else rng.uniform(0.2, 1, (60, 24)))
    x[FEATURELESS] = 0
    linked = np.triu(rng.random((60, 60)) < np.where(labels == labels[:, None], 0.12, 0.02), 1)
    linked[HUB, 1:40] = linked[LOOPED, FEATURELESS] = True
    linked[:, ISOLATED] = False
    edges = torch.cat([to_undirected(torch.tensor(np.argwhere(linked).T)), torch.tensor([[LOOPED], [LOOPED]])], dim=1)
    return Data(x=torch.tensor(x).float(), edge_index=edges[:, rng.permutation(edges.shape[1])], y=torch.tensor(labels))


def weights_of(data):
    return {} if data.edge_weight is None else {"edge_weight": data.edge_weight}


def classifier_of(model, data):
    return Classifier.of(*private_copy(model), Graph.from_pyg(data))


def pyg_explainer(model, algorithm=None):
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "log_probs"}
    algorithm = algorithm or GNNExplainer()
    return Explainer(copy.deepcopy(model), algorithm, "model", config, "attributes", "object")


def pyg_masks_from_our_start(model, data, found, epochs, seed=0):
    """PyG's GNNExplainer on the whole graph, started from the logits that `explain_nodes` drew."""
    (batch,) = classifier_of(model, data).batches(np.array([found.node]))
    (start,) = batch.explanations(initial_logits(batch, seeds.derive(seed, "explain", 0)).numpy())
    on_features, on_edges = torch.from_numpy(start.feature_mask), torch.from_numpy(start.edge_mask)

    class SameStart(GNNExplainer):
        def _initialize_masks(self, x, edge_index):
            super()._initialize_masks(x, edge_index)
            self.node_mask.data[tuple(torch.from_numpy(start.cells.T))] = on_features
            self.edge_mask.data[start.edges] = on_edges

    return pyg_explainer(model, SameStart(epochs))(data.x, data.edge_index, index=found.node, **weights_of(data))


def assert_pygs_masks(model, data, nodes, reference=None, epochs=100):
    for found in explain_nodes(model, data, nodes, epochs=epochs):
        ours, theirs = found.to_pyg(), pyg_masks_from_our_start(reference or model, data, found, epochs)
        torch.testing.assert_close(ours.edge_mask, theirs.edge_mask, atol=1e-4, rtol=0)
        torch.testing.assert_close(ours.node_mask, theirs.node_mask, atol=1e-4, rtol=0)


def target_of(classifier, node, budget=None, features=0, wanted=None):
    """The node with its predicted label, by default at the budget `degree`."""
    graph = classifier.graph
    ((rows, edges),) = receptive_fields(graph, np.array([node]), 2)
    budget = len(graph.neighbours(node)) if budget is None else budget
    label = int(classifier.log_probs[node].argmax())
    return Target(graph, node, label, rows, graph.undirected_pairs(edges)[0], budget, features, wanted)


def assert_relaxation_is_exact(classifier):
    rng = np.random.default_rng(0)
    for node in (HUB, LOOPED, ISOLATED, 45):
        partners, log_probs = relax(classifier, node)
        chosen = rng.random(len(partners)) < 0.3
        expected = classifier.edited(np.array([node]), [target_of(classifier, node).flip(partners[chosen])])[0]
        torch.testing.assert_close(log_probs(torch.tensor(chosen).float()), expected, atol=1e-5, rtol=1e-4)


@cache
def built_in(kind):
    points = entry_points(group=f"bench.graph.{kind}")
    return {point.name: point for point in points if point.module.startswith("bench.plugins.graph.")}


def job_for(parameters, device="cpu", **values):
    """For calling a stage by hand. `parameters` has those of some plugins, by their names."""
    calls = {
        kind: Call(f"{point.module}:{point.attr}", parameters.get(point.name, {}))
        for kind in values.keys() & {"dataset", "model", "defense", "explainer", "attack", "metric"}
        for point in [built_in(kind)[values[kind]]]
    }
    usual = {"seed": 0, "split": "random", "budget": "0.1", "budget_of": "field", "goal": "untargeted", "queries": 6}
    return Job(usual | values, calls, 0, device)
