"""The attacker's own model, trained on what a poisoning attack may see."""

from typing import cast

import numpy as np
import torch

from bench.plugins.graph.graph import Ints
from bench.plugins.graph.models.gcn import GCN, gcn
from bench.plugins.graph.poisoning.contract import Exposed
from bench.plugins.graph.training import fit


def surrogate(exposed: Exposed, rng: np.random.Generator) -> tuple[GCN, Ints]:
    """An undefended two-layer GCN, and a label for every node: the true one where known, else its prediction."""
    graph = exposed.graph
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        trained = fit(gcn(graph.feature_count, graph.class_count, lr=0.01, weight_decay=5e-4), graph, exposed.train)
    labels = np.where(graph.labels >= 0, graph.labels, trained.log_probs.argmax(dim=1).numpy())
    return cast(GCN, trained.model.network), labels
