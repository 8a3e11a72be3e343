"""A model's own attention, as PyG's AttentionExplainer reads it."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from torch import Tensor
from torch_geometric.nn import MessagePassing

from bench.core.errors import NotApplicable
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.explanation import Explanation, lookup
from bench.plugins.graph.graph import Floats, Ints


def attention(classifier: Classifier, nodes: Ints, seed: int) -> list[Explanation]:
    """The largest attention that any head of any layer gives to each edge of the receptive field.

    Coefficients are matched to edges by their ends. PyG goes by position, which a loop in the input shifts.
    """
    on_edges = np.append(_coefficients(classifier), np.float32(0))
    return [
        found for batch in classifier.batches(nodes) for found in batch.edge_explanations(on_edges[batch.fields.edges])
    ]


def _coefficients(classifier: Classifier) -> Floats:
    """For every edge of the graph, from one pass over it."""
    graph, network = classifier.graph, classifier.model.network
    shown: dict[MessagePassing, Tensor] = {}
    layers = []

    def remember(layer: MessagePassing, inputs: tuple[Any, ...]) -> None:
        shown[layer] = inputs[0].cpu()

    def collect(layer: MessagePassing, inputs: tuple[dict[str, Any]], _: Tensor) -> None:
        if (alpha := inputs[0].get("alpha", getattr(layer, "_alpha", None))) is not None:
            keys, wanted = graph.edge_keys(shown[layer].numpy()), graph.edge_keys(graph.edges)
            layers.append(lookup(keys, (alpha.amax(dim=1) if alpha.dim() > 1 else alpha).cpu().numpy(), wanted))

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, MessagePassing):
                hooks.enter_context(layer.register_propagate_forward_pre_hook(remember))
                hooks.enter_context(layer.register_message_forward_hook(collect))
        classifier.called(network)
    if not layers:
        raise NotApplicable("the model has no attention that PyG's layers show")
    return np.max(layers, axis=0).clip(0, 1)
