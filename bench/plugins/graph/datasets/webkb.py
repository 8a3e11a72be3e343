"""Web pages of CMU's WebKB, in the files of Geom-GCN (Pei et al., ICLR 2020)."""

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import coalesce, to_undirected

from bench.core.data import DataFile
from bench.core.declare import declare

_URL = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
_NODES, _EDGES, _SPLIT = (
    DataFile(f"graph/wisconsin/raw/{name}", sha256, f"{_URL}/{folder}/{name}")
    for folder, name, sha256 in (
        (
            "new_data/wisconsin",
            "out1_node_feature_label.txt",
            "a32b0aa38d42f0d36841e8a8cb646d197f0ff33a182ac75a2b4476aeed3c7e4b",
        ),
        (
            "new_data/wisconsin",
            "out1_graph_edges.txt",
            "ebd213511c88fce1eda450c2f920600c4b8cbb38f02384856bcc47c6ec1807ae",
        ),
        ("splits", "wisconsin_split_0.6_0.2_0.npz", "f66f641e191d35d491cd3b63d6c2cd93c4b436da398984b44c19a8d4d7e7b1a5"),
    )
)


@declare(files=[_NODES, _EDGES, _SPLIT])
def wisconsin(*, directed: bool = False) -> Data:
    """251 pages of one university, whose links mostly join different classes (WebKB; Pei et al. 2020)."""
    lines = _NODES.fetch().read_text("ascii").replace("\t", ",").splitlines()
    table = torch.from_numpy(np.loadtxt(lines, np.int64, delimiter=",", skiprows=1))
    links = torch.from_numpy(np.loadtxt(_EDGES.fetch(), np.int64, skiprows=1).T)
    with np.load(_SPLIT.fetch()) as split:
        masks = {name: torch.from_numpy(split[name]).bool() for name in ("train_mask", "val_mask", "test_mask")}
    edges = coalesce(links) if directed else to_undirected(links)
    return Data(x=table[:, 1:-1].float(), edge_index=edges, y=table[:, -1].clone(), **masks)
