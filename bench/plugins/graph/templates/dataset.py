"""A data set returns a PyG `Data` with `x`, `edge_index` and `y` (-1 for no label), the same at every call.

Name the files that it reads in `@bench.declare(files=[...])`, so that cached results follow their content.

bench run --suite interp-robustness --size smoke --only dataset=template
"""

from typing import Annotated

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def template(nodes: Annotated[int, (30, 5000)] = 300) -> Data:
    """Three simulated communities, each with words of its own."""
    generator = torch.Generator().manual_seed(0)
    labels, topics = torch.arange(nodes) % 3, torch.arange(30) % 3
    words = torch.rand(nodes, 30, generator=generator) < torch.where(labels[:, None] == topics, 0.4, 0.1)
    linked = torch.rand(nodes, nodes, generator=generator) < torch.where(labels[:, None] == labels, 12, 1) / nodes
    return Data(x=words.float(), edge_index=to_undirected(linked.triu(1).nonzero().T), y=labels)
