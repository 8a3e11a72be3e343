"""Every workaround that DeepRobust 0.2.11 needs, and the way to its data types.

- Its requirements name torchvision, which its graph code never imports and which makes pip replace torch. So the extra
  `deeprobust` holds the libraries that it does import, and DeepRobust itself is installed without its requirements.
- `targeted_attack` imports torch_scatter without requiring it, and `global_attack` meets a NameError while it handles
  a missing torch_sparse. Both get a stand-in during the import only, so that PyG never takes one for the real thing.
- It prints as it works, draws from numpy's global generator, and needs scipy's matrices, not its arrays.
"""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache, partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from torch_geometric.utils import scatter

from bench.core.discovery.extras import install_hint
from bench.core.errors import Unavailable
from bench.plugins.graph.graph import Graph

_STAND_INS: dict[str, tuple[str, dict[str, Any]]] = {
    "torch_scatter": ("torch_scatter", {"scatter_add": partial(scatter, reduce="sum")}),
    "torch_sparse": ("deeprobust.graph.global_attack.prbcd", {"PRBCD": None}),
}
"""For each missing library, the module that stands in and its names."""


@cache
def deeprobust_graph() -> Any:
    """`deeprobust.graph`, with its attacks and defenses imported. Raises `Unavailable` without it."""
    stand_ins = dict(stand_in for library, stand_in in _STAND_INS.items() if not find_spec(library))
    for name, contents in stand_ins.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(contents)
    try:
        with _silenced():
            import deeprobust.graph.defense
            import deeprobust.graph.global_attack
            import deeprobust.graph.targeted_attack
    except ModuleNotFoundError as error:
        hint = f"{install_hint('trustbench', ['deeprobust'])}, then pip install --no-deps deeprobust==0.2.11"
        raise Unavailable(f"{error.name} is missing; {hint}") from error
    finally:
        for name in stand_ins:
            del sys.modules[name]
    return deeprobust.graph


@contextmanager
def running(rng: np.random.Generator) -> Iterator[None]:
    """Silent, and with numpy's global generator seeded from `rng` for the while."""
    state = np.random.get_state()
    np.random.seed(int(rng.integers(2**32)))
    try:
        with _silenced():
            yield
    finally:
        np.random.set_state(state)


def adjacency_of(graph: Graph) -> csr_matrix:
    return csr_matrix(graph.adjacency, copy=True)


@contextmanager
def _silenced() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield
