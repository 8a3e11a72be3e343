import numpy as np

from bench.core.declare import Measure, Score, metric
from bench.plugins.graph.compute.fields import receptive_fields
from bench.plugins.graph.metrics.mean import SHARE, mean
from bench.plugins.graph.subjects import Explained

_HARD = Measure("lower", SHARE, summary="The same share for the mask values above one half.")


@metric(on="explanations", better="lower", range=SHARE, also={"sparsity_hard": _HARD})
def sparsity(explained: Explained) -> list[Score]:
    """Share of the undefended receptive field's edges and feature cells whose mask is not zero.

    The field is the same for every defense. A mask outside it is not counted. A soft mask is zero
    only where it cannot matter, so for one this measures the model more than the explainer.
    """
    graph = explained.classifier.graph
    fields = receptive_fields(graph, explained.split.targets, explained.classifier.model.hops)
    shares = []
    for found, (nodes, edges) in zip(explained.explanations, fields, strict=True):
        entries = graph.features.indptr[found.rows + 1] - graph.features.indptr[found.rows]
        on_features = found.feature_mask[np.repeat(np.isin(found.rows, nodes), entries)]
        mask = np.concatenate([on_features, found.edge_mask[np.isin(found.edges, edges)]])
        size = len(nodes) * graph.feature_count + len(edges)
        shares.append([np.count_nonzero(mask > floor) / size for floor in (0, 0.5)])
    soft, hard = np.transpose(shares)
    return [mean(soft), mean(hard, metric="sparsity_hard")]
