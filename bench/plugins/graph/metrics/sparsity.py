import numpy as np

from bench.core.declare import Score, metric
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.metrics.mean import SHARE, mean
from bench.plugins.graph.subjects import Explained


@metric(on="explanations", better="lower", range=SHARE)
def sparsity(explained: Explained) -> Score:
    """Share of the undefended receptive field's edges and feature cells whose mask is not zero.

    The field is the same for every defense. A mask outside it is not counted.
    """
    graph = explained.classifier.graph
    fields = receptive_fields(graph, explained.split.targets, explained.classifier.model.hops)
    shares = []
    for found, (nodes, edges) in zip(explained.explanations, fields, strict=True):
        entries = graph.features.indptr[found.rows + 1] - graph.features.indptr[found.rows]
        used = np.count_nonzero(found.feature_mask[np.repeat(np.isin(found.rows, nodes), entries)])
        used += np.count_nonzero(found.edge_mask[np.isin(found.edges, edges)])
        shares.append(used / (len(nodes) * graph.feature_count + len(edges)))
    return mean(shares)
