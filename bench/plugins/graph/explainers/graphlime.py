"""Huang et al., GraphLIME: Local Interpretable Model Explanations for Graph Neural Networks (TKDE 2022)."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.copies import target_noise
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.explainers.attribution import scaled
from bench.plugins.graph.explanation import Explanation, feature_cells
from bench.plugins.graph.graph import Ints

_Doubles = NDArray[np.float64]
_RIDGE = 1e-4
_FLAT = 1e-10


def graphlime(
    classifier: Classifier,
    nodes: Ints,
    seed: int,
    *,
    rho: Annotated[float, (0, 1)] = 0.1,
    samples: Annotated[int, (2, 10_000)] = 200,
) -> list[Explanation]:
    """The features whose values go with the model's predictions across the node's neighbourhood, by HSIC Lasso.

    A feature has one weight, which all its cells get. The neighbourhood is the undefended receptive
    field, or a seeded sample of a larger one. The kernel on predictions is that of the `graphlime`
    package. Its very wide Gaussian kernel on a feature is replaced by the linear one, which gives the
    same for a binary feature and is its limit for others. A faint ridge shares the weight among
    features that cannot be told apart, where a lasso would give it to the first.
    """
    graph, probabilities = classifier.graph, classifier.log_probs.double().exp().numpy()
    found = []
    for node, (rows, edges) in zip(nodes.tolist(), receptive_fields(graph, nodes, classifier.model.hops), strict=True):
        sample = rows[np.argsort(target_noise(seed, node, rows) * (rows != node))[:samples]]
        weights = hsic_lasso(graph.features[sample], probabilities[sample], rho)
        on_cells = scaled(weights)[feature_cells(graph, rows)[:, 1]]
        found.append(Explanation.of(graph, node, edges[classifier.kept[edges]], rows, {"features": on_cells}))
    return found


def hsic_lasso(features: csr_array, outputs: _Doubles, rho: float) -> _Doubles:
    """Minimises ½‖L − Σ βₖKₖ‖² + ρ Σ βₖ over β ≥ 0, for centred kernels of norm 1.

    Each Kₖ has rank one, so their inner products are squared correlations and none is ever built.
    """
    weights = np.zeros(features.shape[1])
    kernel = np.exp(-cdist(outputs, outputs, "sqeuclidean") / (0.2 * outputs.shape[1]))
    kernel -= kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    kernel /= np.linalg.norm(kernel) + _FLAT
    columns = np.unique(features.indices)
    units = features.toarray()[:, columns].astype(np.float64)
    units -= units.mean(axis=0)
    units /= np.linalg.norm(units, axis=0) + _FLAT
    gains = (units * (kernel @ units)).sum(axis=0) - rho
    # Kernels never correlate negatively, so a feature that gains nothing alone gains nothing beside others.
    if (useful := gains > 0).any():
        units = units[:, useful]
        root = cholesky((units.T @ units) ** 2 + _RIDGE * np.eye(units.shape[1]))
        weights[columns[useful]] = nnls(root, solve_triangular(root, gains[useful], trans="T"))[0]
    return weights
