"""`next-code`; its network is in sequence_model.py, and its direct weights are in pairs.py."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn.utils import parametrize

from bench.core.declare import declare
from bench.core.errors import BenchError
from bench.plugins.ehr.compute.tensors import SparseRows, arrays_of, floats, seeded
from bench.plugins.ehr.contracts import Training
from bench.plugins.ehr.data.cohort import Indices, Matrix, binary, holders, lengths
from bench.plugins.ehr.generators.pairs import calibrate, select_pairs
from bench.plugins.ehr.generators.sequence_model import (
    Direct,
    Network,
    SequenceSampler,
    in_model_order,
    sample,
    steps_of,
)

_PRICES = (60, 200, 1000)
"""The patients that it takes at detail 1 to add a selected pair, a common pair, and a code to the network."""
_MAX_LEVELS = 64
_LEAST_BATCHES = 96
_WEIGHT_DECAY = 0.1
_CALIBRATIONS = 2
_DRAWN = 20
"""Calibration draws as many patients as there are; a small cohort so many times over, up to 10,000."""
_MAX_STEPS = 1_500_000
"""Bounds the memory of the work on pairs: a larger cohort is sampled."""


@declare(gives=["strata"])
def next_code(
    train: Training,
    rng: np.random.Generator,
    *,
    detail: Annotated[float, (0, 1000)] = 1.0,
    least_patients: Annotated[int, (1, 1_000_000)] = 11,
    epochs: Annotated[int, (1, 10_000)] = 2,
    width: Annotated[int, (1, 4096)] = 8,
    batch_size: Annotated[int, (1, 1_000_000)] = 256,
    learning_rate: Annotated[float, (0, 10)] = 0.02,
) -> SequenceSampler:
    """An autoregressive model that writes a patient's codes one after another, rarest first.

    Direct weights join the pairs of codes that are most clearly linked, and a narrow network learns the
    rest among the common codes, keeping the epoch with the best likelihood on held-back patients. Both
    grow with the cohort, times `detail`: more predicts rare codes better, and gives away more about who
    was in training. Codes that fewer than `least_patients` have share one frequency.
    """
    patients, codes = train.rows.shape
    order = np.argsort(holders(train.rows), kind="stable")
    levels = _levels(train.rows.data)
    shuffled = rng.permutation(patients)
    rows = in_model_order(train.rows[shuffled], order, levels)
    strata = np.zeros(patients, int) if train.strata is None else train.strata[shuffled]
    traits = sparse.csr_array((train.groups, 0), dtype=np.int32) if train.traits is None else train.traits
    level_counts = np.bincount(rows.data, minlength=len(levels) + 1)[1:] + 0.5
    sampled = int(np.searchsorted((lengths(rows) + 1).cumsum(), _MAX_STEPS)) + 1
    selected, common, own = (int(detail * patients / price) for price in _PRICES)
    with seeded(rng):
        bias = _independent_bias(rows, least_patients).to(train.device)
        direct, bias = select_pairs(rows[:sampled], strata[:sampled], traits, bias, selected)
        network = Network(codes, train.groups, len(levels), width).to(train.device)
        network.start_from(bias, level_counts / level_counts.sum())
        rare = max(codes - own, 1)
        with _shared(network.token, rare), _shared(network.hazard, rare):
            facts = _train(network, direct, rows, strata, epochs, batch_size, learning_rate, rng)
        groups = np.resize(strata[:sampled], max(min(patients, sampled), min(_DRAWN * patients, 10_000)))
        for _ in range(_CALIBRATIONS):
            calibrate(network, direct, rows, sample(network, direct, groups, rng), groups, common, least_patients)
    arrays = arrays_of(network) | {name: weights.numpy(force=True) for name, weights in direct._asdict().items()}
    return SequenceSampler(arrays | {"order": order, "levels": levels}, facts, train.device)


def _independent_bias(rows: Matrix, least_patients: int) -> torch.Tensor:
    """A code that one patient has would point to them if it were any likelier than a code that nobody has."""
    held = holders(rows).astype(float)
    if (rare := held < least_patients).any():
        held[rare] = held[rare].mean()
    return floats(held / rows.shape[0]).logit(1e-7)


class _FirstRowsEqual(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return torch.cat([weight[:1].expand(self._count, -1), weight[self._count :]])


@contextmanager
def _shared(layer: nn.Module, codes: int) -> Iterator[None]:
    """Inside the block the first `codes` codes learn one row of the layer's weights between them."""
    parametrize.register_parametrization(layer, "weight", _FirstRowsEqual(codes))
    yield
    parametrize.remove_parametrizations(layer, "weight")


def _train(
    network: Network,
    direct: Direct,
    rows: Matrix,
    strata: Indices,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Leaves the network at its best epoch, which may be the start. The rows must be in random order."""
    patients, device = rows.shape[0], direct.pairs.device
    # A twentieth of a large cohort is enough to judge by; a small one must give more.
    validation, fitting = np.split(np.arange(patients), [min(max(patients // 20, 200), patients // 5, 5000)])
    batch_size = min(batch_size, max(len(fitting) // _LEAST_BATCHES, 16), len(fitting))
    batches = math.ceil(len(fitting) / batch_size)

    def loss_of(chosen: Indices) -> torch.Tensor:
        batch = rows[chosen]
        offsets = SparseRows(binary(batch), device) @ direct.pairs + direct.groups[torch.from_numpy(strata[chosen])]
        return network.total_loss(steps_of(batch, strata[chosen], device), offsets)

    @torch.no_grad()
    def validation_loss() -> float:
        return sum(float(loss_of(validation[start : start + 256])) for start in range(0, len(validation), 256))

    matrices, vectors = ([p for p in network.parameters() if p.dim() == dim] for dim in (2, 1))
    groups = [{"params": matrices, "weight_decay": _WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, learning_rate, fused=True)
    total = epochs * batches
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 30, 1 - step / total))
    best = (validation_loss(), 0, arrays_of(network))
    for epoch in range(1, epochs + 1):
        for batch in np.array_split(rng.permutation(fitting), batches):
            optimizer.zero_grad()
            loss = loss_of(batch) / len(batch)
            if not loss.isfinite():
                raise BenchError(f"training diverged in epoch {epoch}; lower learning_rate")
            loss.backward()
            optimizer.step()
            schedule.step()
        if (score := validation_loss()) <= best[0]:
            best = (score, epoch, arrays_of(network))
    _, kept, weights = best
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return {"epochs": kept, "batch_size": batch_size}


def _levels(counts: Indices) -> Indices:
    """The counts that the model can give: all that occur, or quantiles of them if there are very many."""
    seen = np.union1d([1], counts)
    if len(seen) <= _MAX_LEVELS:
        return seen
    low, high = np.split(seen, [_MAX_LEVELS // 2])
    return np.union1d(low, np.quantile(high, np.linspace(0, 1, _MAX_LEVELS // 2), method="nearest"))
