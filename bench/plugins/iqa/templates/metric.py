"""A metric measures an attack or a defense; the quality metric under attack is a `model`.

It gets the subject that `on` names, such as `attack` (an `Attacked`) or `model` (an `Audit`), and returns a `Score`.

bench run --suite iqa-robustness --size smoke --only metric=template
"""

import numpy as np

import bench
from bench.plugins.iqa import Attacked


@bench.metric(on="attack", better="lower", range=(0, 1), side="attacker")
def template(attacked: Attacked) -> bench.Score:
    """The share of pixels that the attack changed."""
    shares = [(trial.attacked != trial.original).any(axis=-1).mean() for trial in attacked.each()]
    return bench.Score(float(np.mean(shares)), n=len(shares))
