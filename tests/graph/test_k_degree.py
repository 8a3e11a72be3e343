from collections import Counter
from functools import partial
from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.utils import from_networkx

from bench.plugins import graph
from bench.plugins.graph.defenses.k_degree import anonymise, anonymous_degrees, k_degree


@pytest.mark.parametrize("seed", range(5))
def test_the_raise_is_the_smallest_that_brute_force_finds(seed):
    degrees = np.random.default_rng(seed).integers(5, size=7)
    raises = product(*(range(degree, 5) for degree in degrees))
    smallest = min(sum(raised) for raised in raises if min(Counter(raised).values()) >= 3)
    assert anonymous_degrees(degrees, 3).sum() == smallest


@pytest.mark.parametrize("k", [2, 5, 17])
@pytest.mark.parametrize(
    "source", [nx.karate_club_graph(), nx.star_graph(20), nx.barabasi_albert_graph(300, 2, seed=0)]
)
def test_the_result_is_an_anonymous_simple_supergraph(source, k):
    data = from_networkx(nx.Graph(source.edges))
    data.x = torch.ones(data.num_nodes, 1)
    edges = anonymise(graph.Graph.from_pyg(data), k).edges.T.tolist()
    result = nx.Graph(edges)
    assert min(Counter(degree for _, degree in result.degree).values()) >= k
    assert all(result.has_edge(*edge) for edge in data.edge_index.T.tolist())
    assert len(edges) == 2 * result.number_of_edges()
    assert not nx.number_of_selfloops(result)


def test_the_model_learns_from_the_anonymous_graph(data):
    released = anonymise(graph.Graph.from_pyg(data), 5).to_pyg()
    defended, plain = graph.train(data, defense=partial(k_degree, k=5)), graph.train(released)
    assert released.num_edges > data.num_edges
    assert torch.equal(defended(data.x, data.edge_index), plain(data.x, data.edge_index))
