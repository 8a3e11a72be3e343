"""PyG and networkx graphs. The object is left as it is."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.sparse import coo_array, issparse
from torch_geometric.data import Data, Dataset

from bench.core.errors import UsageError
from bench.core.tables import TextTable
from bench.plugins.graph.reading.arrays import Arrays
from bench.plugins.graph.reading.assemble import Parts, assemble
from bench.plugins.graph.reading.options import Options
from bench.plugins.graph.reading.tabular import parts_of

_NETWORKX = Path("the networkx graph")
_VECTORS = (list, tuple, np.ndarray, torch.Tensor)


def read_object(graph: object, options: Options) -> Data:
    if isinstance(graph, Dataset) and len(graph) == 1:
        graph = graph[0]
    if isinstance(graph, Data):
        given = graph.to_dict()
        return assemble(Arrays("the PyG graph", given, lambda name: _array(given[name])).parts(options), options)
    # Whoever has such an object has imported networkx.
    if isinstance(graph, getattr(sys.modules.get("networkx"), "Graph", ())):
        return assemble(_networkx(graph, options), options)
    raise UsageError(f"a graph is a name, a path, one PyG Data or a networkx graph, not {type(graph).__name__}")


def as_dataset(graph: object) -> tuple[str, Callable[[], Data]]:
    """For `bench.run`. It holds arrays in place of tensors, whose pickles differ from one process to the next."""
    data = read_object(graph, Options())
    arrays = {key: _array(value) if torch.is_tensor(value) else value for key, value in data if key != "reading"}
    content = hashlib.blake2b(pickle.dumps(arrays), digest_size=3).hexdigest()
    return f"graph_{content}", partial(_handed_over, arrays)


def _handed_over(arrays: dict[str, Any]) -> Data:
    """A graph that was given as an object."""
    return read_object(Data(**arrays), Options())


def _array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value.copy() if issparse(value) else np.array(value)
    value = value.detach().cpu()
    value = value.float() if value.dtype == torch.bfloat16 else value
    if value.layout == torch.strided:
        return value.numpy().copy()
    entries = value.to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), tuple(value.shape))


def _networkx(graph: Any, options: Options) -> Parts:
    names = {node: _text(node) for node in graph}
    listed = list(graph.edges(data=True))
    ends = {end: [names[edge[at]] for edge in listed] for at, end in enumerate(("source", "target"))}
    edges, _ = _table("edge", ends, [edge[2] for edge in listed])
    nodes, vectors = _table("node", {"id": list(names.values())}, [facts for _, facts in graph.nodes(data=True)])
    parts = parts_of(edges, nodes, options, not graph.is_directed(), vectors)
    del parts.notes["edge_ends_from"]
    return parts


def _table(
    kind: str, own: dict[str, list[str]], rows: list[Mapping[Any, Any]]
) -> tuple[TextTable, dict[str, NDArray[Any]]]:
    """Attributes as text, as a file would have them. Vectors stay numbers, and have a blank column."""
    columns, vectors = dict(own), {}
    for key in dict.fromkeys(key for row in rows for key in row):
        name, values = f"{key} (data)" if key in own else str(key), [row.get(key) for row in rows]
        if kind == "node" and (vector := _vectors(name, values)) is not None:
            vectors[name], values = vector, [None] * len(rows)
        columns[name] = list(map(_text, values))
    frame = pd.DataFrame(columns, pd.RangeIndex(1, len(rows) + 1), dtype=str)
    return TextTable(_NETWORKX, frame, header_words={"id", "source"}, unit=f"{kind} {{}}"), vectors


def _vectors(name: str, values: Iterable[Any]) -> NDArray[Any] | None:
    arrays = [_array(value) if isinstance(value, _VECTORS) else None for value in values]
    shapes = {array.shape for array in arrays if array is not None and array.dtype.kind in "biuf" and array.ndim}
    if not shapes or shapes == {(1,)}:
        return None
    if len(shapes) > 1:
        raise UsageError(f"{_NETWORKX}: the nodes' {name} have different shapes, {' and '.join(map(str, shapes))}")
    blank = np.full(shapes.pop(), np.nan)
    return np.stack([(blank if array is None else array).ravel() for array in arrays], dtype=np.float32)


def _text(value: Any) -> str:
    if isinstance(value, (np.ndarray, torch.Tensor, list)) and np.size(_array(value)) == 1:
        value = _array(value).item()
    return "" if value is None else str(value).strip()
