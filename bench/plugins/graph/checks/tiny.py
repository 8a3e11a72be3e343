import torch
from torch_geometric.data import Data

from bench.plugins.graph.templates.dataset import template


def tiny_graph() -> Data:
    """60 nodes. As in real graphs, some have no edge and some no feature."""
    data = template(nodes=60)
    data.edge_index = data.edge_index[:, (data.edge_index % 8 != 0).all(dim=0)]
    data.x[torch.arange(60) % 15 == 1] = 0
    return data
