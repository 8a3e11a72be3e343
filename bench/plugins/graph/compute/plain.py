"""Any PyG network, unmodified, on receptive fields, and the probe that says how far it looks."""

from contextlib import ExitStack
from itertools import compress, product
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import MessagePassing

from bench.core.errors import ContractError, NotApplicable
from bench.plugins.graph.compute.device import device_of
from bench.plugins.graph.compute.fields import ADDED, LOOP, Fields, Structure
from bench.plugins.graph.compute.lazy import Lazy
from bench.plugins.graph.compute.network import FieldNetwork, FieldsOnly, edge_inputs, in_mode, takes_weights
from bench.plugins.graph.graph import Floats, Graph, Ints, sparse_features

MAX_HOPS = 4
_PROBE_NODES = 32
_GROUP = 4
_TIED = (ContractError, IndexError, NotApplicable, RuntimeError, TypeError, ValueError)
"""What a network raises on another graph if it is tied to its own, as by an embedding of each node."""


Degrees = Literal["", "summed", "incoming", "both"]
"""How the edges that a field lacks are restored, cheapest first. `summed` merges a node's into one weighted edge."""


class Locality(NamedTuple):
    """A network's output at a node needs only that many hops, and those `degrees` of their nodes.

    `dense` says that it builds the dense features.
    """

    hops: int
    degrees: Degrees
    dense: bool


class Subgraph:
    """The fields as one ordinary graph.

    Nodes on the rim send messages but lack their own incoming edges, which would change their
    degrees. Where those matter, one more node, without features, sends them the edges that they lack,
    and takes the outgoing ones that any node lacks.
    """

    def __init__(self, network: nn.Module, fields: Fields, degrees: Degrees = "") -> None:
        self.dense = False
        self._network, self._fields = network, fields
        self._slots = fields.tensor(np.flatnonzero(fields.edges != LOOP))
        padded, far, columns = fields.beyond if degrees else [fields.nodes[:0]] * 3
        padded, far, columns = (part[columns != LOOP] for part in (padded, far, columns))
        edges = np.stack([fields.sources, fields.destinations])[:, fields.edges != LOOP]
        # An input loop stays a loop, since layers that add their own do not count it.
        senders = np.where(far == fields.nodes[padded], padded, len(fields.nodes))
        padding = np.stack([senders, padded])
        on_edges, on_padding = (np.ones(part.shape[1], np.float32) for part in (edges, padding))
        weighted = fields.graph.weights is not None and takes_weights(network)
        if weighted:
            on_edges = _weights(fields.graph, fields.edges[fields.edges != LOOP], fields.nodes[edges])
            on_padding = _weights(fields.graph, columns, np.stack([far, fields.nodes[padded]]))
        if degrees == "summed":
            _, first, same = np.unique(2 * padded + (senders == padded), return_index=True, return_inverse=True)
            padding, on_padding = padding[:, first], np.bincount(same, on_padding).astype(np.float32)
        if degrees == "both":
            sent = np.bincount(np.append(edges[0], senders), minlength=len(fields.nodes) + 1)[:-1]
            leaving = np.repeat(np.arange(len(fields.nodes)), fields.degrees - 1 - sent)
            padding = np.hstack([padding, [leaving, np.full_like(leaving, len(fields.nodes))]])
        self._edge_index = fields.tensor(np.hstack([edges, padding]))
        self._padding = padding.shape[1]
        self._features = fields.features.with_empty_row() if self._padding else fields.features
        self._inputs = {}
        if weighted or degrees == "summed":
            self._inputs["edge_weight"] = fields.tensor(np.append(on_edges, on_padding))

    def __call__(self, feature_mask: Tensor | None = None, edge_mask: Tensor | None = None) -> Tensor:
        """The log-probabilities of the fields' targets."""
        features = self._features if feature_mask is None else self._features.scaled(feature_mask)
        try:
            if edge_mask is not None:
                self._lay(nn.functional.pad(edge_mask.index_select(-1, self._slots), (0, self._padding), value=1.0))
            output = self._network(Lazy.of(features, self._went_dense), self._edge_index, **self._inputs)
        finally:
            if edge_mask is not None:
                clear_masks(self._network)
        return log_probabilities(output, features.pattern.shape[0], self._fields.reach[0])

    def _lay(self, mask: Tensor) -> None:
        parts = [(self._network, mask)] if mask.dim() == 1 else zip(message_layers(self._network), mask, strict=True)
        for part, own in parts:
            set_masks(part, own, self._edge_index, apply_sigmoid=False)

    def _went_dense(self) -> None:
        self.dense = True


def _weights(graph: Graph, columns: Ints, ends: Ints) -> Floats:
    """An added edge weighs 1, unless it is one of the graph's own that a filter now lets through."""
    if (added := columns == ADDED).any():
        columns[added] = graph.columns_of(ends[:, added])
    weights = np.ones(len(columns), np.float32)
    weights[columns >= 0] = graph.weights[columns[columns >= 0]]  # type: ignore[index]
    return weights


def message_layers(network: nn.Module) -> list[nn.Module]:
    return [part for part in network.modules() if isinstance(part, MessagePassing)]


def layer_outputs(network: nn.Module, x: Tensor, edge_index: Tensor, **inputs: Tensor) -> list[Tensor]:
    """The last output of each of its layers that pass messages. One that is never called gives no columns."""
    if isinstance(network, FieldsOnly):
        return network.outputs(*network.inputs(x, edge_index, **inputs))[: network.hops]
    found = dict.fromkeys(message_layers(network), torch.empty(len(x), 0, device=x.device))

    def keep(layer: nn.Module, _: object, output: Tensor | tuple[Tensor, ...]) -> None:
        found[layer] = (output[0] if isinstance(output, tuple) else output).clone()

    with ExitStack() as hooks:
        for layer in found:
            hooks.enter_context(layer.register_forward_hook(keep))
        network(x, edge_index, **inputs)
    return list(found.values())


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
    return found.shape == expected.shape and torch.allclose(found.cpu(), expected.cpu(), rtol=1e-4, atol=1e-4)


def locality(network: nn.Module, graph: Graph, expected: Tensor) -> Locality | None:
    """None for a network that needs the whole graph. `expected` is its answer there, for every node.

    On a made-up chain, gradients show how far features reach, however faintly. Outputs on fields of
    the chain and of the graph then show whether anything else reaches further, such as a degree.
    """
    nodes = np.random.default_rng(0).permutation(graph.node_count)[:_PROBE_NODES]
    device = device_of(network)
    try:
        chain, on_chain, reach = _probe_chain(network, graph)
        probes = [
            (Structure(chain, loops=True, device=device), np.arange(_GROUP), on_chain),
            (Structure(graph, loops=True, device=device), nodes, expected),
        ]
        # Only there does a node's count of incoming edges tell its outgoing ones.
        symmetric = graph.weights is None and graph.undirected and not graph.repeats
        usable = compress(get_args(Degrees), [True, takes_weights(network), True, symmetric])
        for hops, degrees in product(range(reach, MAX_HOPS + 1), usable):
            found: Locality | None = Locality(hops, degrees, dense=False)
            for probe in probes:
                found = found and _confirmed(network, found, *probe)
            if found:
                return found
    except _TIED:
        pass
    return None


def depth(network: nn.Module, graph: Graph) -> int:
    """How many hops its features travel. One that is not local counts as two, the usual depth."""
    if isinstance(network, FieldNetwork):
        return network.hops
    try:
        with in_mode(network, False), torch.random.fork_rng(devices=[]):
            reach = _probe_chain(network, graph)[2]
    except _TIED:
        return 2
    return reach if reach <= MAX_HOPS else 2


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
def _probe_chain(network: nn.Module, like: Graph) -> tuple[Graph, Tensor, int]:
    """A chain of small groups of nodes, the answers on it, and the last group whose features matter to the first."""
    group = torch.arange((MAX_HOPS + 3) * _GROUP) // _GROUP
    edges = ((group[:, None] - group).abs() == 1).nonzero().T
    x = torch.rand(len(group), like.feature_count, generator=torch.Generator().manual_seed(0))
    x = (x * (x < 0.5)).requires_grad_()
    weights = None if like.weights is None else np.linspace(0.5, 1.5, edges.shape[1], dtype=np.float32)
    chain = Graph(sparse_features(x), edges.numpy(), group.numpy(), weights=weights)
    device = device_of(network)
    output = network(x.to(device), edges.to(device), **edge_inputs(network, chain)).cpu()
    (gradient,) = torch.autograd.grad(output[:_GROUP].square().sum(), x)
    return chain, log_probabilities(output.detach(), len(x)), max([1, *group[gradient.any(dim=1)].tolist()])
