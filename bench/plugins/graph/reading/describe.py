"""What `bench data show graph` says."""

from typing import Any

import numpy as np
from torch_geometric.data import Data

from bench.plugins.graph.graph import Graph

_LISTED = 20
_LARGE = 100


def describe(data: Data) -> dict[str, Any]:
    graph = Graph.from_pyg(data)
    sizes = np.bincount(graph.labels[graph.labels >= 0]).tolist()
    one_way = (graph.adjacency > graph.reverse_adjacency).nnz
    facts = {
        "nodes": graph.node_count,
        "directed_edges": graph.edges.shape[1],
        "undirected": graph.undirected,
        "one_way_edges": one_way,
        "edge_weights": graph.weights is not None,
        "self_loops": len(graph.looped),
        "isolated_nodes": int((graph.adjacency.sum(axis=0) + graph.adjacency.sum(axis=1) == 0).sum()),
        "features": graph.feature_count,
        "binary_features": graph.binary,
        "non_zero_features": graph.features.nnz,
        "classes": graph.class_count,
        "class_sizes": dict(zip(graph.names.class_names or map(str, range(len(sizes))), sizes, strict=False)),
        "unlabelled_nodes": int((graph.labels < 0).sum()),
        "public_split": bool(graph.public),
    }
    notes = {"node_ids": list(graph.names.node_ids), **getattr(data, "reading", {})}
    advice = {
        "suites need labels of two classes or more; name them with the option label": graph.class_count < 2,
        "attacks on the structure need direction=undirected": one_way,
        "some features are large, which hinders training; scale=true maps each to [0, 1]": (
            max(map(abs, graph.feature_range)) > _LARGE
        ),
    }
    notes["advice"] = [text for text, applies in advice.items() if applies]
    return facts | {name: _short(note) for name, note in notes.items() if note not in ("", [])}


def _short(note: Any) -> Any:
    if isinstance(note, list) and len(note) > _LISTED:
        return [*note[:5], f"… and {len(note) - 5:,} more"]
    return note
