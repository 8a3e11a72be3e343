"""Stand-ins for a model's classes, found without labels."""

import hashlib
import warnings
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.sparse import diags_array, eye_array
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from bench.plugins.graph.compute.linear import Doubles, Linear
from bench.plugins.graph.graph import Graph, Ints

_SIZES = (8, 16, 28)
_DIMENSIONS = 32
_SMOOTHING_STEPS = 3


@dataclass(frozen=True)
class Clusters:
    """Three clusterings of the nodes, from coarse to fine, with the clusters numbered through.

    `weights` (features × clusters) is a linear classifier of the clusters, and `model` the linear GCN
    with those weights. `members` (clusterings × nodes) gives each node's clusters, and `levels`
    each cluster's clustering.
    """

    weights: Doubles
    model: Linear
    members: Ints
    levels: Ints


@dataclass(frozen=True)
class _Content:
    checksum: bytes
    graph: Graph = field(compare=False)


@lru_cache(maxsize=1)
def clusters_of(graph: Graph) -> Clusters:
    """They depend on the graph alone, so a worker finds them once for all its targets and tasks."""
    checksum = hashlib.sha256()
    for array in graph.arrays():
        checksum.update(array.tobytes())
    return _find(_Content(checksum.digest(), graph))


@lru_cache(maxsize=4)
def _find(content: _Content) -> Clusters:
    graph = content.graph
    features, points = graph.features.astype(np.float64), _embed(graph)
    sizes = np.minimum(_SIZES, graph.node_count)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = [KMeans(size, n_init=2, random_state=0).fit_predict(points) for size in sizes]
    members = np.array(found) + (np.cumsum(sizes) - sizes)[:, None]
    inside = np.zeros((graph.node_count, sizes.sum()))
    inside[np.arange(graph.node_count), members] = 1
    mean = features.mean(axis=0)[:, None]
    spread = np.sqrt(np.maximum(features.power(2).mean(axis=0)[:, None] - mean**2, 1e-12))
    weights = normalize((features.T @ normalize(inside, "l1", axis=0) - mean) / spread, axis=0)
    return Clusters(
        weights, Linear.of(graph.adjacency, features @ weights), members, np.repeat(range(len(sizes)), sizes)
    )


def _embed(graph: Graph) -> Doubles:
    """The leading components of the features, weighted by rarity and smoothed over the edges."""
    looped = graph.adjacency + eye_array(graph.node_count)
    scale = diags_array(looped.sum(axis=1) ** -0.5)
    holders = np.bincount(graph.features.indices, minlength=graph.feature_count)
    rarity = diags_array(1 + np.log((1 + graph.node_count) / (1 + holders)))
    left, strengths, _ = randomized_svd(normalize(graph.features @ rarity), _DIMENSIONS, random_state=0)
    points = (left - left.mean(axis=0)) * strengths
    for _ in range(_SMOOTHING_STEPS):
        points = scale @ (looped @ (scale @ points))
    return normalize(points)
