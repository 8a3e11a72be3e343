"""Reading a large graph into an undirected PyG `Data`, against the usual routes. CPU time, on one thread each."""

import time

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.io import read_npz
from torch_geometric.utils import from_networkx, to_undirected

from bench.plugins.graph.datasets.file import file

DEGREE = 10
ROUNDS = 2


def drawn(nodes, features):
    rng = np.random.default_rng(0)
    pairs = np.unique(np.sort(rng.integers(nodes, size=(DEGREE * nodes, 2))), axis=0)
    pairs = rng.permutation(pairs[pairs[:, 0] != pairs[:, 1]])
    table = pd.DataFrame(rng.random((nodes, features)).round(4)).add_prefix("f")
    return pairs, table.assign(label=rng.integers(5, size=nodes))


def tables(folder, nodes, spell):
    pairs, table = drawn(nodes, 16)
    ids = np.array([spell(node) for node in range(nodes)])
    table.set_axis(ids).to_csv(folder / "nodes.csv", index_label="id")
    pd.DataFrame(ids[pairs], columns=["source", "target"]).to_csv(folder / "edges.csv", index=False)

    def tutorial(index, ids):
        """As in PyG's "Loading Graphs from CSV"."""
        mapping = {name: position for position, name in enumerate(index.unique())}
        return torch.tensor([[mapping[name] for name in ids[end]] for end in ids])

    def by_pandas(index, ids):
        return torch.from_numpy(np.stack([index.get_indexer(ids[end]) for end in ids]))

    def peer(lookup):
        listed = pd.read_csv(folder / "nodes.csv", index_col="id")
        ends = lookup(listed.index, pd.read_csv(folder / "edges.csv"))
        y, x = torch.tensor(listed.pop("label").to_numpy()), torch.tensor(listed.to_numpy(np.float32))
        return Data(x=x, edge_index=to_undirected(ends), y=y)

    return folder, {"PyG's tutorial": lambda: peer(tutorial), "pandas's lookup": lambda: peer(by_pandas)}


def archive(folder, nodes=200_000):
    pairs, table = drawn(nodes, 0)
    rng = np.random.default_rng(1)
    adjacency = sp.csr_array((np.ones(len(pairs), np.float32), pairs.T), (nodes, nodes))
    words = sp.random_array((nodes, 500), density=0.02, rng=rng, dtype=np.float32, format="csr").sign()
    matrices, pieces = {"adj": adjacency, "attr": words}, ("data", "indices", "indptr", "shape")
    arrays = {f"{name}_{piece}": getattr(matrix, piece) for name, matrix in matrices.items() for piece in pieces}
    np.savez(path := folder / "graph.npz", labels=table.label.to_numpy(), **arrays)
    return path, {"read_npz": lambda: read_npz(path)}


def graphml(folder, nodes=10_000):
    pairs, table = drawn(nodes, 4)
    graph = nx.Graph()
    graph.add_nodes_from(table.to_dict("index").items())
    graph.add_edges_from(pairs.tolist())
    nx.write_graphml(graph, path := folder / "graph.graphml")

    def peer():
        data = from_networkx(nx.read_graphml(path), list(table)[:-1])
        return Data(x=data.x, edge_index=data.edge_index, y=data.label)

    return path, {"networkx": lambda: nx.read_graphml(path), "networkx and PyG": peer}


CASES = {
    "csv, ids as numbers": lambda folder: tables(folder, 200_000, int),
    "csv, ids as text": lambda folder: tables(folder, 200_000, "user{:06}".format),
    "npz": archive,
    "graphml": graphml,
}


def timed(read):
    started = time.process_time()
    data = read()
    return time.process_time() - started, data


@pytest.mark.parametrize("case", CASES)
def test_reading(case, benchmark, tmp_path):
    torch.set_num_threads(1)
    pa.set_cpu_count(1)
    path, peers = CASES[case](tmp_path)
    readers = {"ours": lambda: file(path=str(path)), **peers}
    seconds = dict.fromkeys(readers, np.inf)

    def each():
        results = {}
        for name, read in readers.items():
            spent, results[name] = timed(read)
            seconds[name] = min(seconds[name], spent)
        return results

    found, *_, expected = benchmark.pedantic(each, rounds=ROUNDS).values()
    assert torch.equal(found.edge_index, expected.sort().edge_index)
    assert torch.equal(found.y, expected.y)
    assert torch.allclose(found.x.to_dense(), expected.x)
    benchmark.extra_info.update(seconds)
    print(f"\n{case}: " + ", ".join(f"{name} {s:.2f} s ({s / seconds['ours']:.1f}×)" for name, s in seconds.items()))
