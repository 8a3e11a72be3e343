"""A trained model on one graph: its answers for nodes, for edited graphs and under masks."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from bench.core.errors import ContractError
from bench.plugins.graph.compute.batch import Batch
from bench.plugins.graph.compute.cleaning import Cleaned, EdgeFilter, changes_after_cleaning, kept_edges
from bench.plugins.graph.compute.fields import Fields, Structure
from bench.plugins.graph.compute.network import FieldNetwork, Overlay, runs_on_fields
from bench.plugins.graph.compute.sparse import Sparse
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Flags, Graph, Ints

_USUAL_HOPS = 2


@dataclass(frozen=True)
class Model:
    """A network in evaluation mode, with frozen weights, behind its defense's edge filter.

    `hops` bounds the receptive field that budgets and sparsity refer to. `tuned` says that the
    network runs on receptive fields; any other runs on the whole graph.
    """

    network: nn.Module
    keep: EdgeFilter | None
    hops: int
    tuned: bool

    @classmethod
    def of(cls, module: nn.Module, feature_count: int) -> "Model":
        """From any node classifier, which is copied and so left as it is."""
        network, keep = (module.network, module.keep) if type(module) is Cleaned else (module, None)
        network = copy.deepcopy(network).eval().requires_grad_(False)
        return cls(network, keep, hops_of(network), runs_on_fields(network, feature_count))

    def module(self) -> nn.Module:
        return self.network if self.keep is None else Cleaned(self.network, self.keep).eval()


def hops_of(network: nn.Module) -> int:
    return next((part.hops for part in network.modules() if isinstance(part, FieldNetwork)), _USUAL_HOPS)


class Classifier:
    """`kept` spares cleaning the graph again where that is known."""

    def __init__(self, model: Model, graph: Graph, kept: Flags | None = None) -> None:
        self.model = model
        self.graph = graph
        self._kept = kept

    def on(self, graph: Graph) -> "Classifier":
        """The same model on another graph, which its defense cleans too."""
        return Classifier(self.model, graph)

    @cached_property
    def kept(self) -> Flags:
        """Which edges the network is shown."""
        if self.model.keep is None:
            return np.ones(self.graph.edges.shape[1], bool)
        return kept_edges(self.model.keep, self.graph.features, self.graph.edges) if self._kept is None else self._kept

    @cached_property
    def cleaned(self) -> Graph:
        return self.graph if self.model.keep is None else replace(self.graph, edges=self.graph.edges[:, self.kept])

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.graph, self.kept)

    @cached_property
    def log_probs(self) -> Tensor:
        """For every node."""
        if self.model.tuned:
            return self._network.propagate(self.structure.whole(self.model.hops), self.projected)
        return self._plain(torch.from_numpy(self.graph.features.toarray()))

    def edited(self, nodes: Ints, edits: Sequence[Edit]) -> Tensor:
        """Each node's log-probabilities on its own edited copy of the graph."""
        if not self.model.tuned:
            pairs = zip(nodes, edits, strict=True)
            return torch.stack([self.on(edit.applied_to(self.graph)).log_probs[node] for node, edit in pairs])
        answers = []
        for run in self.structure.batches(nodes, self.model.hops):
            changes = changes_after_cleaning(edits[run], self.structure, self.model.keep)
            fields = self.structure.fields(nodes[run], self.model.hops, changes)
            projected = self.projected.index_select(0, torch.from_numpy(fields.nodes))
            if fields.edited:
                positions, features = fields.edited
                projected[positions] = Sparse.of(features).times(self._projection)
            answers.append(self._network.propagate(fields, projected))
        return torch.cat(answers)

    def masked(self, explanations: Sequence[Explanation]) -> Tensor:
        """Each explained node's log-probabilities with its masks on the features and the messages."""
        waiting = iter(explanations)
        batches = self.batches(np.array([found.node for found in explanations]))
        return torch.cat([batch(batch.mask_of([next(waiting) for _ in batch.targets])) for batch in batches])

    def batches(self, nodes: Ints) -> Iterator[Batch]:
        """The nodes, in order, in batches for an explainer. Masks act on the cleaned graph."""
        if self.model.tuned:
            for run in self.structure.batches(nodes, self.model.hops):
                fields = self.structure.fields(nodes[run], self.model.hops)
                yield Batch(nodes[run], fields, partial(self._masked_fields, fields))
        else:
            whole = self.structure.whole(1)
            for node in nodes:
                yield Batch(np.array([node]), whole, partial(self._masked_graph, whole, int(node)))

    @property
    def _network(self) -> FieldNetwork:
        return cast(FieldNetwork, self.model.network)

    @cached_property
    def _projection(self) -> Tensor:
        return self._network.projection().contiguous()

    @cached_property
    def projected(self) -> Tensor:
        """Every node's features after a tuned network's first linear map."""
        return Sparse.of(self.graph.features).times(self._projection)

    @cached_property
    def _edge_index(self) -> Tensor:
        return torch.tensor(self.cleaned.edges)

    def _masked_fields(self, fields: Fields, feature_mask: Tensor, edge_mask: Tensor) -> Tensor:
        masked = fields.features.scaled(feature_mask)
        return self._network.propagate(fields, masked @ self._projection, Overlay(masked, edge_mask))

    def _masked_graph(self, whole: Fields, node: int, feature_mask: Tensor, edge_mask: Tensor) -> Tensor:
        pattern = whole.features.pattern
        x = torch.zeros(pattern.shape).index_put((pattern.rows, pattern.columns), whole.features.values * feature_mask)
        proper = torch.from_numpy(np.flatnonzero(whole.edges >= 0))
        columns = torch.from_numpy(whole.edges)[proper]
        on_edges = torch.ones(len(self.kept)).index_put((columns,), edge_mask[proper])[torch.from_numpy(self.kept)]
        set_masks(self.model.network, on_edges, self._edge_index, apply_sigmoid=False)
        try:
            if len(columns) and not self._reads_masks:
                raise ContractError("the model ignores edge masks: it must pass its messages through PyG's layers")
            return self._plain(x)[node : node + 1]
        finally:
            clear_masks(self.model.network)

    @cached_property
    def _reads_masks(self) -> bool:
        return any(getattr(part, "explain", False) is True for part in self.model.network.modules())

    def _plain(self, x: Tensor) -> Tensor:
        return checked_output(self.model.network(x, self._edge_index), self.graph)


def checked_output(output: Tensor, graph: Graph) -> Tensor:
    """Log-probabilities, from logits or from log-probabilities."""
    if output.dim() != 2 or len(output) != graph.node_count or output.shape[1] < graph.class_count:
        expected = (graph.node_count, graph.class_count)
        raise ContractError(f"the model's output has shape {tuple(output.shape)}, not nodes × classes {expected}")
    return output.log_softmax(dim=1)
