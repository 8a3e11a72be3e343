"""Edge filters: applied to a whole graph, inside a model, and to just the edges that an edit touches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from bench.core.errors import ContractError
from bench.plugins.graph.compute.fields import Changes, Structure
from bench.plugins.graph.compute.network import takes_weights
from bench.plugins.graph.edit import Edit, both_ways, overwrite
from bench.plugins.graph.graph import Flags, Graph, Ints, find, row_entries, sparse_features

EdgeFilter = Callable[[csr_array, csr_array], Flags]
"""Given the features of some edges' sources and destinations, a row an edge, says which edges to keep."""

_CHUNK_ENTRIES = 2_000_000


def edge_chunks(features: csr_array, edge_count: int) -> Iterator[slice]:
    """Runs of edges whose ends' features fit in a few megabytes."""
    step = max(1, _CHUNK_ENTRIES * features.shape[0] // max(features.nnz, 1))
    return (slice(start, start + step) for start in range(0, edge_count, step))


def kept_edges(keep: EdgeFilter, features: csr_array, edges: Ints) -> Flags:
    kept = np.zeros(edges.shape[1], bool)
    for chunk in edge_chunks(features, len(kept)):
        answer = np.asarray(keep(features[edges[0, chunk]], features[edges[1, chunk]]))
        if answer.dtype != bool or answer.shape != kept[chunk].shape:
            raise ContractError(
                f"keep_edges must give one truth value for each of {len(kept[chunk])} edges, "
                f"not {answer.dtype} of shape {answer.shape}"
            )
        kept[chunk] = answer
    return kept


class Cleaned(nn.Module):
    """A network that is shown only the edges that pass a filter, on every graph that it is given."""

    def __init__(self, network: nn.Module, keep: EdgeFilter) -> None:
        super().__init__()
        self.network = network
        self.keep = keep

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        kept = torch.from_numpy(kept_edges(self.keep, sparse_features(x), edge_index.cpu().numpy())).to(x.device)
        weights = {"edge_weight": edge_weight[kept]} if edge_weight is not None and takes_weights(self.network) else {}
        with _masks_narrowed(self.network, kept):
            return self.network(x, edge_index[:, kept], **weights)


@contextmanager
def _masks_narrowed(network: nn.Module, kept: Tensor) -> Iterator[None]:
    """PyG's explainers leave a mask for every input edge on each layer, which now sees fewer edges."""
    layers = [part for part in network.modules() if isinstance(part, MessagePassing) and part._edge_mask is not None]
    before = [dict(vars(layer)) for layer in layers]
    for layer in layers:
        # Through `vars`, since a module refuses a plain tensor in place of a parameter.
        vars(layer).update(_edge_mask=layer._edge_mask[kept], _loop_mask=layer._loop_mask[kept])
    try:
        yield
    finally:
        for layer, attributes in zip(layers, before, strict=True):
            vars(layer).clear()
            vars(layer).update(attributes)


def changes_after_cleaning(edits: Sequence[Edit], cleaned: Structure, keep: EdgeFilter | None) -> Changes:
    """What each edit does to the cleaned graph. New features can make the filter drop or restore old edges."""
    graph = cleaned.graph
    count = graph.node_count

    def gathered(part: str) -> tuple[Ints, Ints]:
        pairs = [getattr(edit, part) for edit in edits]
        return np.repeat(np.arange(len(edits)) * count, [len(own) for own in pairs]), np.concatenate(pairs)

    def edge_keys(offsets: Ints, pairs: Ints) -> Ints:
        ends = both_ways(pairs)
        return (np.tile(offsets, 2) + ends[:, 1]) * count + ends[:, 0]

    added, removed = edge_keys(*gathered("add")), np.sort(edge_keys(*gathered("remove")))
    offsets, cells = gathered("cells")
    rows, features = offsets, graph.features
    if len(cells):
        rows, local = np.unique(offsets + cells[:, 0], return_inverse=True)
        values = np.concatenate([edit.values for edit in edits])
        features = overwrite(graph.features[rows % count], np.stack([local, cells[:, 1]], axis=1), values)
    if keep is None:
        return Changes(added, removed, rows, features)

    touched = np.unique(np.concatenate([added, removed, *_edges_at(rows, graph)]))
    destinations, sources = np.divmod(touched, count)
    ends, positions = np.unique([destinations - destinations % count + sources, destinations], return_inverse=True)
    table = graph.features[ends % count]
    if len(rows):
        edited = find(rows, ends)
        table = vstack([table, features], format="csr")[np.where(edited < 0, np.arange(len(ends)), len(ends) + edited)]
    now = kept_edges(keep, table, positions.reshape(2, -1)) & (find(removed, touched) < 0)
    before = cleaned.has(sources, destinations % count)
    return Changes(touched[now & ~before], touched[before & ~now], rows, features)


def _edges_at(rows: Ints, graph: Graph) -> Iterator[Ints]:
    """The keys of the input graph's edges into and out of those nodes."""
    if len(rows):
        count = graph.node_count
        for matrix, inward in ((graph.adjacency, True), (graph.reverse_adjacency, False)):
            entries, counts = row_entries(matrix.indptr, rows % count)
            own, other = np.repeat(rows, counts), matrix.indices[entries]
            yield own * count + other if inward else (own - own % count + other) * count + own % count
