"""What a generator says about its own training."""

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.contracts import Synthesis


@metric(on="synthetic", better="neither", also={"batch_size": Measure("neither", summary="The batch size used.")})
def epochs(data: Synthesis) -> list[Score]:
    """Epochs of training: those run for a GAN, and the one kept for next-code."""
    return [_fact(data, name, "it is not trained in epochs") for name in ("epochs", "batch_size")]


@metric(on="synthetic", better="neither")
def epsilon(data: Synthesis) -> Score:
    """The ε of differential privacy that the accountant found, at the generator's δ."""
    return _fact(data, "epsilon", "it makes no claim of differential privacy")


def _fact(data: Synthesis, name: str, if_absent: str) -> Score:
    return Score(data.facts[name], 1, name) if name in data.facts else Score.undefined(if_absent, name)
