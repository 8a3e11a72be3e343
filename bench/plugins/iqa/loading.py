"""From a model plugin to a model on its device."""

import inspect
from collections.abc import Callable

import numpy as np

from bench.plugins.iqa.contracts import Model


def load_model(plugin: Callable[..., Model], device: str) -> Model:
    """A plugin that has no argument `device` computes where it likes."""
    # glibc hands freed arrays back to the system until it has seen a larger one freed. Faulting their pages in again
    # would double the time of a cheap metric.
    np.empty(30 << 20, np.uint8)
    return plugin(device=device) if "device" in inspect.signature(plugin).parameters else plugin()
