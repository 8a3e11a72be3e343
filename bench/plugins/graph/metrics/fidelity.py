"""Does the model say the same when it sees only what the explanation keeps?"""

from torch import Tensor

from bench.core.declare import Score, metric
from bench.plugins.graph.metrics.mean import SHARE, mean
from bench.plugins.graph.subjects import Explained


@metric(on="explanations", better="higher", range=SHARE)
def fidelity(explained: Explained) -> Score:
    """Share of targets whose predicted class stays the same with the masks on features and messages."""
    whole, masked = _outputs(explained)
    return mean(whole.argmax(dim=1).numpy() == masked.argmax(dim=1).numpy())


@metric(on="explanations", better="lower", range=SHARE)
def fidelity_gap(explained: Explained) -> Score:
    """Mean absolute change in the predicted class's probability under the masks."""
    whole, masked = _outputs(explained)
    return mean((whole.exp() - masked.exp()).abs().gather(1, whole.argmax(dim=1, keepdim=True))[:, 0].numpy())


def _outputs(explained: Explained) -> tuple[Tensor, Tensor]:
    classifier = explained.classifier
    return classifier.log_probs[explained.split.targets], classifier.masked(explained.explanations)
