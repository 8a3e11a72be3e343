import numpy as np

from bench.core.declare import Measure, Score, metric
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.explanation import Explanation, feature_cells
from bench.plugins.graph.graph import Floats, Ints
from bench.plugins.graph.metrics.mean import SHARE, mean
from bench.plugins.graph.subjects import Explained

_HARD = Measure("lower", SHARE, summary="The same share for the mask values above one half.")


@metric(on="explanations", better="lower", range=SHARE, also={"sparsity_hard": _HARD})
def sparsity(explained: Explained) -> list[Score]:
    """Share of the undefended receptive field's edges and feature cells whose mask is not zero.

    The field is the same for every defense. A mask outside it is not counted. A soft mask is zero
    only where it cannot matter, so for one this measures the model more than the explainer. A kind
    that is not scored is all kept, so this compares only explainers of the same kinds.
    """
    graph = explained.classifier.graph
    fields = receptive_fields(graph, explained.split.targets, explained.classifier.model.hops)
    shares = []
    for found, (nodes, edges) in zip(explained.explanations, fields, strict=True):
        mask = np.concatenate([_on_features(found, nodes), _on_edges(found, edges)])
        size = len(nodes) * graph.feature_count + len(edges)
        shares.append([np.count_nonzero(mask > floor) / size for floor in (0, 0.5)])
    soft, hard = np.transpose(shares)
    return [mean(soft), mean(hard, metric="sparsity_hard")]


def _on_features(found: Explanation, nodes: Ints) -> Floats:
    if (factors := found.feature_factors()) is None:
        return np.ones(len(feature_cells(found.graph, nodes)), np.float32)
    return factors[np.isin(feature_cells(found.graph, found.rows)[:, 0], nodes)]


def _on_edges(found: Explanation, edges: Ints) -> Floats:
    inside = np.isin(found.edges, edges)
    return found.edge_mask[inside] if "edges" in found.kinds else np.ones(inside.sum(), np.float32)
