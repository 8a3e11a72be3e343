"""Any PyG network, unmodified, on receptive fields, and the probe that says how far it looks."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from bench.core.errors import ContractError
from bench.plugins.graph.compute.fields import LOOP, Fields, Structure
from bench.plugins.graph.compute.lazy import Lazy
from bench.plugins.graph.graph import Graph, Ints, sparse_features

MAX_HOPS = 4
_PROBE_NODES = 32
_GROUP = 4


class Locality(NamedTuple):
    """A network's output at a node needs only that many hops, and the `degrees` of the last one's nodes or not.

    `dense` says that it builds the dense features.
    """

    hops: int
    degrees: bool
    dense: bool


class Subgraph:
    """The fields as one ordinary graph.

    Nodes on the rim send messages but lack their own incoming edges, which would change their
    degrees. Where those matter, one more node, without features, sends them the edges that they lack.
    """

    def __init__(self, network: nn.Module, fields: Fields, degrees: bool = False) -> None:
        self.dense = False
        self._network, self._fields = network, fields
        self._slots = torch.from_numpy(np.flatnonzero(fields.edges != LOOP))
        rim = np.arange(fields.reach[-2], len(fields.nodes))
        padded = np.repeat(rim, (fields.degrees[rim] - 1) * degrees)
        edges = np.stack([fields.sources, fields.destinations])[:, fields.edges != LOOP]
        senders = np.full_like(padded, len(fields.nodes))
        # An input loop stays a loop, since layers that add their own do not count it.
        looped = np.isin(fields.nodes[padded], fields.graph.looped) & (np.diff(padded, prepend=-1) > 0)
        self._edge_index = torch.from_numpy(np.hstack([edges, [np.where(looped, padded, senders), padded]]))
        self._padding = torch.ones(len(padded))
        self._features = fields.features.with_empty_row() if len(padded) else fields.features

    def __call__(self, feature_mask: Tensor | None = None, edge_mask: Tensor | None = None) -> Tensor:
        """The log-probabilities of the fields' targets."""
        features = self._features if feature_mask is None else self._features.scaled(feature_mask)
        try:
            if edge_mask is not None:
                on_edges = torch.cat([edge_mask.index_select(0, self._slots), self._padding])
                set_masks(self._network, on_edges, self._edge_index, apply_sigmoid=False)
            output = self._network(Lazy.of(features, self._went_dense), self._edge_index)
        finally:
            if edge_mask is not None:
                clear_masks(self._network)
        return log_probabilities(output, features.pattern.shape[0], self._fields.reach[0])

    def _went_dense(self) -> None:
        self.dense = True


def log_probabilities(output: object, nodes: int, first: int | None = None, classes: int = 2) -> Tensor:
    """Of the first rows, from logits, probabilities or log-probabilities."""
    shape = tuple(output.shape) if isinstance(output, Tensor) else ()
    if not isinstance(output, Tensor) or len(shape) != 2 or shape[0] != nodes or shape[1] < classes:
        found = f"shape {shape}" if isinstance(output, Tensor) else f"type {type(output).__name__}"
        raise ContractError(f"the model's output has {found}, not nodes × classes ({nodes}, {classes} or more)")
    if output.min() >= 0 and (output.sum(dim=1) - 1).abs().max() < 1e-4:
        return output[:first].clamp(min=1e-30).log()
    return output[:first].log_softmax(dim=1)


def agrees(found: Tensor, expected: Tensor) -> bool:
    return found.shape == expected.shape and torch.allclose(found, expected, rtol=1e-4, atol=1e-4)


def locality(network: nn.Module, graph: Graph, expected: Tensor) -> Locality | None:
    """None for a network that needs the whole graph. `expected` is its answer there, for every node.

    On a made-up chain, gradients show how far features reach, however faintly. Outputs on fields of
    the chain and of the graph then show whether anything else reaches further, such as a degree.
    """
    nodes = np.random.default_rng(0).permutation(graph.node_count)[:_PROBE_NODES]
    try:
        chain, on_chain, reach = _probe_chain(network, graph.feature_count)
        probes = [
            (Structure(chain, loops=True), np.arange(_GROUP), on_chain),
            (Structure(graph, loops=True), nodes, expected),
        ]
        for hops, degrees in product(range(reach, MAX_HOPS + 1), (False, True)):
            found: Locality | None = Locality(hops, degrees, dense=False)
            for probe in probes:
                found = found and _confirmed(network, found, *probe)
            if found:
                return found
    except (ContractError, IndexError, RuntimeError, TypeError, ValueError):
        # It is tied to its graph, as by an embedding of each node.
        pass
    return None


def _confirmed(
    network: nn.Module, guess: Locality, structure: Structure, nodes: Ints, expected: Tensor
) -> Locality | None:
    for run in structure.batches(nodes, guess.hops, dense=True):
        subgraph = Subgraph(network, structure.fields(nodes[run], guess.hops), guess.degrees)
        if not agrees(subgraph(), expected[nodes[run]]):
            return None
        guess = guess._replace(dense=guess.dense or subgraph.dense)
    return guess


@torch.enable_grad()
def _probe_chain(network: nn.Module, feature_count: int) -> tuple[Graph, Tensor, int]:
    """A chain of small groups of nodes, the answers on it, and the last group whose features matter to the first."""
    group = torch.arange((MAX_HOPS + 3) * _GROUP) // _GROUP
    edges = ((group[:, None] - group).abs() == 1).nonzero().T
    x = torch.rand(len(group), feature_count, generator=torch.Generator().manual_seed(0))
    x = (x * (x < 0.5)).requires_grad_()
    output = network(x, edges)
    (gradient,) = torch.autograd.grad(output[:_GROUP].square().sum(), x)
    chain = Graph(sparse_features(x), edges.numpy(), group.numpy())
    return chain, log_probabilities(output.detach(), len(x)), max([1, *group[gradient.any(dim=1)].tolist()])
