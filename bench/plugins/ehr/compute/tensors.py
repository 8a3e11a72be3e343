"""Between sparse matrices and torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from bench.plugins.ehr.data.cohort import Matrix

Device = str | torch.device


class SparseRows:
    """A sparse matrix that multiplies dense tensors, several times faster than scipy's does."""

    def __init__(self, matrix: Matrix, device: Device = "cpu") -> None:
        self._indices = torch.from_numpy(matrix.indices.astype(np.int32)).to(device)
        self._offsets = torch.from_numpy(matrix.indptr[:-1].astype(np.int32)).to(device)
        self._values = None if (matrix.data == 1).all() else floats(matrix.data, device)

    def __matmul__(self, dense: torch.Tensor) -> torch.Tensor:
        table = dense.contiguous()
        return functional.embedding_bag(
            self._indices, table, self._offsets, mode="sum", per_sample_weights=self._values
        )


def floats(array: Any, device: Device = "cpu") -> torch.Tensor:
    return torch.from_numpy(np.array(array, np.float32)).to(device)


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """torch's global stream follows `rng` inside the block, and is the caller's again after it.

    That is the CPU's stream. Generators draw there and move the numbers, so all devices see the same ones.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**32)))
        # Weight decay drives unused weights into the denormal range, where arithmetic is far slower.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


def arrays_of(module: torch.nn.Module) -> dict[str, Any]:
    return {name: tensor.numpy(force=True).copy() for name, tensor in module.state_dict().items()}
