"""A metric gets the subject that `on` names, and returns a number or a `Score`.

The subjects are `model` (a `Trained`), `explanations` (an `Explained`) and `attack` (an `Attacked`).

bench run --suite interp-robustness --size smoke --only metric=template
"""

import bench
from bench.plugins.graph import Trained


@bench.metric(on="model", better="neither", range=(0, 1))
def template(trained: Trained) -> bench.Score:
    """The mean probability of the predicted class on the test nodes."""
    confidence = trained.classifier.log_probs[trained.split.test].exp().amax(dim=1)
    return bench.Score(float(confidence.mean()), n=len(confidence))
