"""A graph of any size with skewed degrees, after Chung and Lu (2002), for trying methods at scale."""

from typing import Annotated

import numpy as np
import torch
from scipy.sparse import csr_array
from torch_geometric.data import Data

from bench.core.errors import UsageError
from bench.plugins.graph.graph import Ints, sparse_tensor

_HOMOPHILY = 0.8
_ON_TOPIC = 0.6
_WORD_SKEW = 6


def scale_free(
    *,
    nodes: Annotated[int, (100, 10_000_000)] = 10_000,
    edges: Annotated[int, (1, 100_000_000)] = 100_000,
    exponent: Annotated[float, (2.2, 10)] = 2.5,
    features: Annotated[int, (1, 1_000_000)] = 1000,
    words: Annotated[int, (1, 100)] = 16,
    classes: Annotated[int, (2, 100)] = 8,
    seed: Annotated[int, (0, 2**32)] = 0,
) -> Data:
    """A generated graph whose degrees follow a power law, with sparse binary features. Needs no download.

    It has exactly `edges` undirected edges. Each node draws `words` features, most from its class's favourites.
    """
    if edges > nodes**2 // 10:
        raise UsageError(f"{edges:,} edges are too many for {nodes:,} nodes; at most {nodes**2 // 10:,} are drawn")
    rng = np.random.default_rng(seed)
    # Nodes are drawn by their rank in degree, which their numbers do not give away.
    numbers = rng.permutation(nodes)
    labels = np.argsort(numbers) % classes
    pairs = np.zeros(0, np.int64)
    while len(pairs) < edges:
        first, second = numbers[_ranks(nodes, edges + edges // 10, exponent, classes, rng)]
        drawn = (np.minimum(first, second) * nodes + np.maximum(first, second))[first != second]
        pairs = np.sort(np.concatenate([pairs, drawn]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    pairs = np.delete(pairs, rng.choice(len(pairs), len(pairs) - edges, replace=False))
    keys = np.sort(np.concatenate([pairs, pairs % nodes * nodes + pairs // nodes]))
    edge_index = torch.from_numpy(np.stack(np.divmod(keys, nodes)))
    x = sparse_tensor(_features(labels, classes, features, words, rng))
    return Data(x=x, edge_index=edge_index, y=torch.from_numpy(labels))


def _ranks(nodes: int, count: int, exponent: float, classes: int, rng: np.random.Generator) -> Ints:
    """Both ends of some edges. A rank's class is its remainder, and most second ends move to the first one's."""
    ranks = (nodes * rng.random((2, count)) ** ((exponent - 1) / (exponent - 2))).astype(np.int64)
    ranks[1] += (ranks[0] % classes - ranks[1] % classes) * (rng.random(count) < _HOMOPHILY)
    return ranks % nodes


def _features(labels: Ints, classes: int, features: int, words: int, rng: np.random.Generator) -> csr_array:
    shape = len(labels), words
    topics = np.where(rng.random(shape) < _ON_TOPIC, labels[:, None], rng.integers(classes, size=shape))
    columns = ((topics / classes + rng.random(shape) ** _WORD_SKEW / classes) * features).astype(np.int32) % features
    starts = np.arange(0, columns.size + 1, words, dtype=np.int32)
    counts = csr_array((np.ones(columns.size, np.float32), columns.ravel(), starts), (len(labels), features))
    return counts.sign()
