"""Cora (McCallum et al.) in the file of Zügner et al., cut and split as for Pro-GNN (Jin et al., KDD 2020)."""

import json

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask, remove_self_loops, to_undirected

from bench.core.data import DataFile
from bench.core.declare import declare

PROGNN_URL = "https://raw.githubusercontent.com/ChandlerBang/Pro-GNN/master"
SPLIT = DataFile(
    "graph/prognn/cora_prognn_splits.json",
    "40a3e7e4025c349095d425c597a9db53b2ddd2437f0d5ccf7b46417d912f1db0",
    f"{PROGNN_URL}/splits/cora_prognn_splits.json",
)
_GRAPH = DataFile(
    "graph/npz/cora.npz",
    "398a5c8f949a4f2a3c8fb248f777d2756c654de714762d6a18c04eaa19a96271",
    "https://raw.githubusercontent.com/danielzuegner/gnn-meta-attack/master/data/cora.npz",
)


@declare(files=[_GRAPH, SPLIT], gives=["cora-prognn"])
def cora_prognn() -> Data:
    """Cora's largest component, 2,485 papers, with the 10/10/80 split that its published attacked graphs are for."""
    with np.load(_GRAPH.fetch()) as stored:
        adjacency, features = (
            csr_array(
                tuple(stored[f"{name}_{part}"] for part in ("data", "indices", "indptr")), stored[f"{name}_shape"]
            )
            for name in ("adj", "attr")
        )
        labels = stored["labels"]
    component = connected_components(adjacency, directed=False)[1]
    nodes = np.flatnonzero(component == np.bincount(component).argmax())
    edges = torch.from_numpy(np.stack(adjacency[nodes][:, nodes].nonzero())).long()
    masks = {f"{part}_mask": index_to_mask(torch.tensor(own), len(nodes)) for part, own in published_split().items()}
    x, y = torch.from_numpy(features[nodes].toarray()).float(), torch.from_numpy(labels[nodes]).long()
    return Data(x=x, edge_index=to_undirected(remove_self_loops(edges)[0]), y=y, **masks)


def published_split() -> dict[str, list[int]]:
    stored = json.loads(SPLIT.fetch().read_bytes())
    return {part: sorted(stored[f"idx_{part}"]) for part in ("train", "val", "test")}
