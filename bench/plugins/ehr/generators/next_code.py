"""`next-code`; its network is in sequence_model.py."""

import math
from typing import Annotated

import numpy as np
import torch

from bench.core.declare import declare
from bench.core.errors import BenchError
from bench.plugins.ehr.compute.tensors import arrays_of, seeded
from bench.plugins.ehr.contracts import Training
from bench.plugins.ehr.data.cohort import Indices, holders
from bench.plugins.ehr.generators.pairs import fit_pairs
from bench.plugins.ehr.generators.sequence_model import Network, SequenceSampler, in_model_order, steps_of

_MAX_LEVELS = 64
_LEAST_BATCHES = 96


@declare(gives=["strata"])
def next_code(
    train: Training,
    rng: np.random.Generator,
    *,
    epochs: Annotated[int, (1, 10_000)] = 4,
    width: Annotated[int, (1, 4096)] = 128,
    batch_size: Annotated[int, (1, 1_000_000)] = 256,
    learning_rate: Annotated[float, (0, 10)] = 0.008,
    weight_decay: Annotated[float, (0, 10)] = 0.1,
    pair_patients: Annotated[int, (1, 1_000_000)] = 5,
    pair_share: Annotated[float, (0, 100)] = 0.02,
) -> SequenceSampler:
    """An autoregressive network that writes a patient's codes one after another, commonest first.

    It starts as independent columns and keeps the epoch with the best likelihood on patients held back
    from training, which stops it from memorising a small cohort. Then it adds direct weights for the
    pairs of codes that at least `pair_patients` patients share (pairs.py), at most `pair_share`
    of them for each patient. They sharpen rare codes, and give away more about who was in training.
    """
    patients, codes = train.rows.shape
    held = holders(train.rows)
    order = np.argsort(-held, kind="stable")
    levels = _levels(train.rows.data)
    rows = in_model_order(train.rows, order, levels)
    strata = np.zeros(patients, int) if train.strata is None else train.strata
    # A twentieth of a large cohort is enough to judge by; a small one must give more.
    validation, fitting = np.split(rng.permutation(patients), [min(max(patients // 20, 200), patients // 5, 5000)])
    batch_size = min(batch_size, max(len(fitting) // _LEAST_BATCHES, 16), len(fitting))
    batches = math.ceil(len(fitting) / batch_size)

    def loss_of(chosen: Indices) -> torch.Tensor:
        return network.total_loss(steps_of(rows[chosen], strata[chosen]))

    @torch.no_grad()
    def validation_loss() -> float:
        return sum(float(loss_of(validation[start : start + 256])) for start in range(0, len(validation), 256))

    with seeded(rng):
        network = Network(codes, train.groups, len(levels), width)
        level_counts = np.bincount(rows.data, minlength=len(levels) + 1)[1:] + 0.5
        network.start_independent(
            (holders(rows[fitting]) + 0.1) / (len(fitting) + 0.2), level_counts / level_counts.sum()
        )
        matrices, vectors = ([p for p in network.parameters() if p.dim() == dim] for dim in (2, 1))
        groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": vectors, "weight_decay": 0.0}]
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
        pairs = fit_pairs(network, rows, strata, pair_patients, pair_share, rng)
    arrays = arrays_of(network) | {"order": order, "levels": levels, "pairs": pairs}
    return SequenceSampler(arrays, {"epochs": kept, "batch_size": batch_size})


def _levels(counts: Indices) -> Indices:
    """The counts that the model can give: all that occur, or quantiles of them if there are very many."""
    seen = np.union1d([1], counts)
    if len(seen) <= _MAX_LEVELS:
        return seen
    low, high = np.split(seen, [_MAX_LEVELS // 2])
    return np.union1d(low, np.quantile(high, np.linspace(0, 1, _MAX_LEVELS // 2), method="nearest"))
