"""The check of an edit's budget against a dense matrix, and the readers under any damage."""

import io
import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data

from bench.core.errors import ContractError
from bench.plugins.graph import Edit, Graph, Target
from bench.plugins.graph.datasets.file import file
from bench.plugins.graph.threat import spent
from tests.fuzz import assert_read_or_refused, garbled, garbled_inside

NODES = 5
RING = nx.to_numpy_array(nx.cycle_graph(NODES), dtype=int)
GRAPH = Graph.from_pyg(Data(x=torch.eye(NODES), edge_index=torch.tensor(np.argwhere(RING).T)))
anything = st.tuples(st.integers(-1, NODES), st.integers(-1, NODES))
TABLES = {
    "nodes.csv": b'id,label,age,paid,feat\nbob,a,30,yes,"[1, 2]"\nann,b,41.5,no,"[3, 4]"\ncy,a,,yes,"[5, 6]"\n',
    "edges.csv": b"source,target,weight\nbob,ann,2.5\nann,cy,1\ncy,bob,1\n",
}


def pairs(linked):
    sound = st.sampled_from([pair for pair in itertools.permutations(range(NODES), 2) if RING[pair] == linked])
    return st.lists(st.one_of(sound, sound, sound, anything), max_size=3)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(pairs(False), pairs(True), st.integers(0, 4), st.sampled_from(["edges", "rewiring"]))
def test_an_edit_passes_exactly_if_it_is_sound_and_within_budget(add, remove, budget, move):
    after, sound = RING.copy(), all(0 <= end < NODES for pair in add + remove for end in pair)
    for (first, second), step in [*((pair, 1) for pair in add), *((pair, -1) for pair in remove)] if sound else ():
        after[first, second] = after[second, first] = after[first, second] + step
    gained, lost = (np.triu((after == now) & (1 - now == RING), 1).sum() for now in (1, 0))
    cost = gained + lost if move == "edges" else max(gained, lost)
    edit, target = Edit(add, remove), Target(GRAPH, 0, 0, np.arange(NODES), np.zeros((0, 2), int), budget, 0)
    if sound and (gained, lost) == (len(add), len(remove)) and cost <= budget:
        assert spent(edit, target, frozenset([move])) == cost
        assert sorted(edit.applied_to(GRAPH).edges.T.tolist()) == np.argwhere(after).tolist()
    else:
        with pytest.raises(ContractError):
            spent(edit, target, frozenset([move]))


def graphml():
    ring = nx.cycle_graph(NODES)
    for node in ring:
        ring.nodes[node].update(label=f"c{node % 2}", size=node / 2, paid=node > 2)
    nx.set_edge_attributes(ring, 1.5, "weight")
    return "\n".join(nx.generate_graphml(ring)).encode()


def npz(sparse):
    written, matrix = io.BytesIO(), sp.csr_array(RING.astype(float))
    arrays = {"x": np.eye(NODES), "edge_index": np.argwhere(RING).T, "y": np.arange(NODES) % 2}
    if sparse:
        parts = ("data", "indices", "indptr", "shape")
        arrays = {f"{name}_{part}": getattr(matrix, part) for name in ("adj", "attr") for part in parts}
        arrays["labels"] = np.arange(NODES) % 2
    np.savez(written, **arrays)
    return written.getvalue()


@pytest.mark.parametrize("name", ["nodes.csv", "edges.csv", "graph.graphml", "dense.npz", "sparse.npz"])
def test_graph_files(tmp_path, name):
    files = TABLES if name in TABLES else {name: graphml() if name.endswith("ml") else npz(name == "sparse.npz")}
    for other, content in files.items():
        (tmp_path / other).write_bytes(content)

    def attempt(rng):
        damage = rng.choice([garbled, garbled_inside, garbled_inside]) if name.endswith("npz") else garbled
        (tmp_path / name).write_bytes(damage(files[name], rng))
        Graph.from_pyg(file(path=str(tmp_path if name in TABLES else tmp_path / name)))

    assert_read_or_refused(25, attempt)
