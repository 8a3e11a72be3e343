"""An explainer gets a trained `Classifier` and some nodes, and returns an `Explanation` for each, in order.

Masks lie in [0, 1], and anything random must come from `seed`. `classifier.model.module()` is a plain PyG model.

bench run --suite interp-robustness --size smoke --only explainer=template
"""

import numpy as np
import torch

from bench.plugins.graph import Classifier, Explanation


def template(classifier: Classifier, nodes: np.ndarray, seed: int) -> list[Explanation]:
    """Score each feature by gradient times input, and each edge by the total of its source's features."""
    model, data = classifier.model.module(), classifier.graph.to_pyg()
    x = data.x.requires_grad_()
    log_probs = model(x, data.edge_index)
    found = []
    for node in nodes.tolist():
        (gradient,) = torch.autograd.grad(log_probs[node].max(), x, retain_graph=True)
        on_features = (gradient * x).detach().abs()
        on_edges = on_features.sum(dim=1)[data.edge_index[0]]
        found.append(Explanation.from_masks(classifier.graph, node, _scaled(on_edges), _scaled(on_features)))
    return found


def _scaled(scores: torch.Tensor) -> np.ndarray:
    return (scores / scores.max().clamp(min=1e-12)).numpy()
