"""How a model is trained, and what a defense may change about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import torch
from torch import Tensor, nn

from bench.core.errors import ContractError
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.cleaning import EdgeFilter
from bench.plugins.graph.compute.model import Model, forget_graph
from bench.plugins.graph.compute.network import FieldNetwork, runs_on_fields
from bench.plugins.graph.compute.plain import log_probabilities
from bench.plugins.graph.graph import Graph, Ints


class Training:
    """The network on its cleaned graph. Only the training nodes' labels are here."""

    def __init__(self, classifier: Classifier, nodes: Ints) -> None:
        self.network = classifier.model.network
        self.nodes = torch.tensor(nodes)
        self.labels = torch.tensor(classifier.graph.labels[nodes])
        self.edge_index = torch.tensor(classifier.cleaned.edges)
        self._graph = classifier.graph
        self._fields = classifier.structure.whole(self._tuned.hops) if classifier.model.tuned else None

    @cached_property
    def x(self) -> Tensor:
        """The features, dense."""
        return torch.from_numpy(self._graph.features.toarray())

    def log_probs(self, shift: Tensor | None = None) -> Tensor:
        """For every node, with the dense `shift` added to the features."""
        return self._finish(self._start(shift))

    def loss(self, shift: Tensor | None = None) -> Tensor:
        """The negative log-likelihood of the training labels."""
        return self._nll(self.log_probs(shift))

    def feature_gradient(self) -> Tensor:
        """The loss's gradient for the features, dense. The next call overwrites it."""
        start = self._start(None).detach().requires_grad_()
        (gradient,) = torch.autograd.grad(self._nll(self._finish(start)), start)
        if self._fields is None:
            return gradient
        return torch.mm(gradient, self._tuned.projection().detach().T, out=self._buffer)

    @property
    def _tuned(self) -> FieldNetwork:
        return cast(FieldNetwork, self.network)

    @cached_property
    def _buffer(self) -> Tensor:
        return torch.empty(self._graph.features.shape)

    def _start(self, shift: Tensor | None) -> Tensor:
        """The features, or on the tuned path their first linear map."""
        if self._fields is None:
            return self.x if shift is None else self.x + shift
        projection = self._tuned.projection()
        projected = self._fields.features @ projection
        return projected if shift is None else projected + shift @ projection

    def _finish(self, start: Tensor) -> Tensor:
        graph, fields = self._graph, self._fields
        output = self._tuned.propagate(fields, start) if fields else self.network(start, self.edge_index)
        return log_probabilities(output, graph.node_count, classes=graph.class_count)

    def _nll(self, log_probs: Tensor) -> Tensor:
        return nn.functional.nll_loss(log_probs.index_select(0, self.nodes), self.labels)


@dataclass(frozen=True)
class Recipe:
    """An untrained network and how to train it, with Adam on the whole graph.

    A defense returns a changed copy, by `dataclasses.replace`.

    Args:
        network: Called as `network(x, edge_index)`, for logits or log-probabilities.
        loss: Gives one epoch's loss.
        keep_edges: Cleans the training graph, and every graph that the model is later shown.
        training_graph: Changes the graph for training alone. It is given no labels.
        hops: The receptive field that budgets and sparsity refer to. It is the model's to set, so that
            it is the same under every defense.
    """

    network: nn.Module
    epochs: int = 200
    lr: float = 0.001
    weight_decay: float = 0.0
    loss: Callable[[Training], Tensor] = Training.loss
    keep_edges: EdgeFilter | None = None
    training_graph: Callable[[Graph], Graph] | None = None
    hops: int = 2


def build(model: Callable[..., Recipe], defense: Callable[..., Recipe], graph: Graph) -> Recipe:
    recipe = _checked(model(graph.feature_count, graph.class_count), "model")
    return replace(_checked(defense(recipe), "defense"), hops=recipe.hops)


def fit(recipe: Recipe, graph: Graph, nodes: Ints) -> Classifier:
    """Train on the labels of `nodes`, and keep the last epoch's weights."""
    network = forget_graph(recipe.network).train()
    model = Model(network, recipe.keep_edges, recipe.hops, runs_on_fields(network, graph.feature_count))
    untrained = Classifier(model, graph)
    shown = untrained
    if recipe.training_graph:
        shown = untrained.on(replace(recipe.training_graph(graph.without_labels()), labels=graph.labels))
    training = Training(shown, nodes)
    optimizer = torch.optim.Adam(network.parameters(), recipe.lr, weight_decay=recipe.weight_decay, fused=True)
    for epoch in range(recipe.epochs):
        optimizer.zero_grad()
        loss = recipe.loss(training)
        if not loss.isfinite():
            raise ContractError(f"the training loss is {loss.item()} in epoch {epoch + 1}")
        loss.backward()
        optimizer.step()
    optimizer.zero_grad()
    return Classifier.of(network, model.keep, graph, recipe.hops, untrained.kept)


def _checked(recipe: object, kind: str) -> Recipe:
    if not isinstance(recipe, Recipe):
        raise ContractError(f"a {kind} must return a Recipe, not {type(recipe).__name__}")
    return recipe
