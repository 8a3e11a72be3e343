"""Liu and Terzi, Towards Identity Anonymization on Graphs (SIGMOD 2008)."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np

from bench.core.errors import NotApplicable
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.graph import Graph, Ints
from bench.plugins.graph.training import Recipe


def k_degree(recipe: Recipe, *, k: Annotated[int, (1, 10_000)] = 10) -> Recipe:
    """Train on a graph with edges added until each degree is shared by at least k nodes.

    This protects the graph that is handed out for training; the model is then used on the real one.
    """
    return replace(recipe, training_graph=partial(anonymise, k=k))


def anonymise(graph: Graph, k: int) -> Graph:
    """Join nodes that need a higher degree to each other.

    Where that is not enough, the paper adds noise to the degrees and starts again. This joins them to
    the nodes of lowest degree instead, keeps what it has, and goes on from the new degrees.
    """
    if not graph.undirected or graph.node_count < k:
        raise NotApplicable(f"it needs an undirected graph of at least {k} nodes")
    while True:
        degrees = np.diff(graph.adjacency.indptr)
        lacking = anonymous_degrees(degrees, k) - degrees
        if not lacking.any():
            return graph
        added: list[tuple[int, int]] = []
        joined: dict[int, set[int]] = {}
        while lacking[node := int(lacking.argmax())] > 0:
            order = np.lexsort((degrees, -np.maximum(lacking, 0)))
            partners = order[~np.isin(order, [node, *graph.neighbours(node), *joined.get(node, ())])][: lacking[node]]
            for partner in partners.tolist():
                added.append((node, partner))
                joined.setdefault(partner, set()).add(node)
            lacking[partners] -= 1
            lacking[node] = 0
            degrees[partners] += 1
        graph = Edit(add=added).applied_to(graph)


def anonymous_degrees(degrees: Ints, k: int) -> Ints:
    """The smallest raise after which each degree stands at least k times, by dynamic programming."""
    order = np.argsort(-degrees, kind="stable")
    ordered = degrees[order].astype(np.int64)
    total = np.concatenate([[0], np.cumsum(ordered)])
    cost, first = np.full(len(total), np.inf), np.zeros(len(total), np.int64)
    cost[0] = 0
    for end in range(k, len(total)):
        # A group of 2k or more splits in two at no cost.
        starts = np.arange(max(end - 2 * k + 1, 0), end - k + 1)
        costs = cost[starts] + ordered[starts] * (end - starts) - (total[end] - total[starts])
        cost[end], first[end] = costs.min(), starts[costs.argmin()]
    raised, end = np.empty_like(ordered), len(ordered)
    while end:
        raised[order[first[end] : end]] = ordered[first[end]]
        end = first[end]
    return raised
