"""Other libraries' explainers, and plain versions of those that no library here has."""

import copy

import numpy as np
import torch
from torch_geometric.explain import Explainer

from bench.plugins.graph.explainers.zorro import noise_rows

CONFIG = {"mode": "multiclass_classification", "task_level": "node", "return_type": "log_probs"}


def edge_explainer(model, algorithm, explanation_type="model"):
    return Explainer(copy.deepcopy(model), algorithm, explanation_type, CONFIG, edge_mask_type="object")


@torch.no_grad()
def plain_occlusion(model, x, edge_index, node, pairs):
    before = model(x, edge_index)[node].exp()
    ends = edge_index.sort(dim=0)[0].T
    without = (model(x, edge_index[:, (ends != pair).any(dim=1)])[node].exp() for pair in torch.as_tensor(pairs))
    return np.array([float((before - after)[before.argmax()]) for after in without])


class PlainDistortion:
    """Zorro's fidelity as its authors compute it, a dense forward pass for each draw, on our noise.

    `members` are the sorted nodes that `x` and `edge_index` describe. `order` is the candidates'.
    """

    def __init__(self, model, x, edge_index, members, copies, pool, order):
        self.model, self.x, self.edge_index, self.order = model, x, edge_index, order
        self.field, self.target = (
            torch.as_tensor(np.searchsorted(members, own)) for own in (copies.nodes, copies.node)
        )
        self.predicted = copies.predicted
        self.noise = torch.zeros(copies.count, len(copies.nodes), x.shape[1])
        self.noise[copies.batch.fields.owners, copies.places] = torch.tensor(noise_rows(copies, pool, 0).toarray())

    def candidates(self):
        return self.order

    @torch.no_grad()
    def fidelity(self, nodes, columns):
        shown = torch.tensor(np.outer(nodes, columns))
        inputs = (self.x.index_copy(0, self.field, self.x[self.field].where(shown, noise)) for noise in self.noise)
        answers = torch.stack([self.model(x, self.edge_index)[self.target] for x in inputs]).numpy()
        return (answers.argmax(axis=1) == self.predicted).mean(), np.exp(answers[:, self.predicted]).mean()
