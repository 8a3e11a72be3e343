"""What the query attacks share: asking until a candidate meets the goal."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch

from bench.core.oracle import Oracle
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.graph import Ints
from bench.plugins.graph.threat import Target


def first_success(target: Target, oracle: Oracle[Edit], candidates: Iterable[Edit]) -> Edit:
    """Ask for labels one at a time. Without a success, the last candidate stands."""
    edit = Edit()
    for edit in islice(candidates, oracle.remaining):
        if target.reached(oracle.ask([edit], "label"))[0]:
            break
    return edit


def margin(target: Target, oracle: Oracle[Edit], edit: Edit) -> float:
    """One query for scores; positive if the edit meets the goal."""
    return float(target.margin(torch.from_numpy(oracle.ask([edit], "scores")[0])))


def random_partners(target: Target, rng: np.random.Generator) -> Ints:
    """As many different nodes as the budget allows, other than the target."""
    others = target.graph.node_count - 1
    drawn = rng.choice(others, min(target.edge_budget, others), replace=False)
    return drawn + (drawn >= target.node)
