"""Many logistic regressions on the same sparse features, solved together.

Each minimises scikit-learn's default objective: the summed log loss plus half the squared weights,
the intercept aside. One sparse product serves a whole block of them in each step of L-BFGS.
"""

import numpy as np
import torch
from scipy import sparse

from bench.core.errors import BenchError
from bench.plugins.ehr.compute.tensors import Device, SparseRows, floats
from bench.plugins.ehr.data.cohort import Floats, Matrix, binary, holders

BLOCK = 64
_ROWS = 4096
_MEMORY = 8
_MAX_STEPS = 1000
_LONGEST_MOVE = 2.0
_TOLERANCE = 1e-3


def predict_each_column(train: Matrix, test: Matrix) -> Matrix:
    """Whether each test row has each code, predicted from its other columns. A constant column stays so."""
    weights = floats(fit_each_column(train))
    features = _with_intercept(test)
    starts = range(0, test.shape[0], _ROWS)
    return sparse.vstack(
        [sparse.csr_array((SparseRows(features[s : s + _ROWS]) @ weights > 0).numpy()) for s in starts]
    )


def fit_each_column(train: Matrix) -> Floats:
    """Column j holds the weights that predict code j, with 0 for itself, and the intercept last."""
    patients, codes = train.shape
    held = holders(train)
    weights = torch.zeros(codes + 1, codes)
    weights[-1] = floats(np.where(held == patients, 1, -1))
    regressions = Regressions(train)
    # Codes of like frequency need a like number of steps.
    varying = torch.tensor([j for j in np.argsort(held, kind="stable") if 0 < held[j] < patients], dtype=torch.int64)
    for targets in varying.split(BLOCK) if len(varying) else ():
        free = torch.arange(codes + 1)[:, None] != targets
        start = torch.zeros(free.shape)
        start[-1] = torch.logit(floats(held)[targets] / patients)
        weights[:, targets] = regressions.solve(targets, free, start)
    return weights.numpy()


def _with_intercept(rows: Matrix) -> Matrix:
    return sparse.hstack([rows, np.ones((rows.shape[0], 1), rows.dtype)], format="csr")


class Regressions:
    """Predicts whether rows hold a code, from their columns and, in the last place, a constant."""

    def __init__(self, train: Matrix, penalty: float = 1.0, device: Device = "cpu") -> None:
        self._penalty = penalty
        features = _with_intercept(train)
        parts = [features[start : start + _ROWS] for start in range(0, train.shape[0], _ROWS)]
        self._parts = [(SparseRows(part, device), SparseRows(part.T.tocsr(), device)) for part in parts]
        real = features.astype(float)
        self.observed = floats((real.T @ binary(train)).toarray(), device)
        """Each feature's sum over the holders of each code."""
        self._sums = floats(real.sum(axis=0), device)[:, None].clamp(min=1)
        self._typical = floats(real.power(2).sum(axis=0), device)[:, None] / self._sums

    def expected(self, weights: torch.Tensor, offsets: torch.Tensor | None = None) -> torch.Tensor:
        """Each feature's sum, weighted by the predicted probabilities. `offsets` add to the rows' logits."""
        sums = torch.zeros_like(weights)
        for number, (rows, transposed) in enumerate(self._parts):
            logits = rows @ weights
            if offsets is not None:
                logits += offsets[number * _ROWS : (number + 1) * _ROWS]
            sums += transposed @ logits.sigmoid_()
        return sums

    def solve(
        self,
        targets: torch.Tensor,
        free: torch.Tensor,
        start: torch.Tensor,
        offsets: torch.Tensor | None = None,
        tolerance: float = _TOLERANCE,
    ) -> torch.Tensor:
        """A column of weights for each target, from `start`. Those that are not `free` stay as they are.

        It stops once the next step promises to lower the objective by less than `tolerance` nats.
        """

        def evaluate(weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            expected = self.expected(weights, offsets)
            gradient = expected - self.observed[:, targets]
            gradient[:-1] += self._penalty * weights[:-1]
            return gradient * free, expected * free

        solved = start.clone()
        left, weights, reach = torch.arange(len(targets), device=start.device), start, torch.ones_like(start[-1])
        gradient, expected = evaluate(weights)
        history: list[tuple[torch.Tensor, ...]] = []
        for _ in range(_MAX_STEPS):
            direction = self._direction(gradient, expected, history) * free
            going = -(gradient * direction).sum(0) > 2 * tolerance
            if not going.any():
                solved[:, left] = weights
                return solved
            # Shrinking the block copies it, so wait until that pays.
            if 2 * going.sum() <= len(going):
                solved[:, left] = weights
                state = (left, targets, free, reach, weights, gradient, expected, direction)
                left, targets, free, reach, weights, gradient, expected, direction = (
                    part[..., going] for part in state
                )
                history = [(step[:, going], change[:, going], rho[going]) for step, change, rho in history]
                offsets, going = None if offsets is None else offsets[:, going], going[going]
            step = direction * torch.minimum(reach, _LONGEST_MOVE / direction.abs().amax(0)) * going
            new_gradient, new_expected = evaluate(weights + step)
            before, after = (gradient * step).sum(0), (new_gradient * step).sum(0)
            # The slope at a step's end shows an overshoot without the loss itself, which costs more than
            # the gradient and drowns in rounding near the optimum (Hager and Zhang's approximate Wolfe test).
            taken = after <= -0.5 * before
            reach = torch.where(taken, 1.0, reach / 2)
            rho = (after > before) / (after - before).clamp(min=1e-12)
            history = [*history[1 - _MEMORY :], (step, new_gradient - gradient, rho)]
            weights = weights + step * taken
            gradient, expected = torch.where(taken, new_gradient, gradient), torch.where(taken, new_expected, expected)
        raise BenchError(f"logistic regression did not converge in {_MAX_STEPS} steps")

    def _direction(
        self, gradient: torch.Tensor, expected: torch.Tensor, history: list[tuple[torch.Tensor, ...]]
    ) -> torch.Tensor:
        direction, shares = -gradient, []
        for step, change, rho in reversed(history):
            shares.append(rho * (step * direction).sum(0))
            direction = direction.addcmul(change, shares[-1], value=-1)
        # The first guess at the Hessian is diagonal once the features are centred.
        mass = (expected * (1 - expected / self._sums)).clamp(min=0)
        mass[-1].clamp_(min=1e-3)
        centre = (mass[:-1] / mass[-1]).minimum(self._typical[:-1])
        spread = (mass[:-1] * (self._typical[:-1] - centre)).clamp(min=0) + self._penalty
        slopes = (direction[:-1] - centre * direction[-1]) / spread
        direction = torch.cat([slopes, (direction[-1] / mass[-1] - (centre * slopes).sum(0))[None]])
        for (step, change, rho), share in zip(history, reversed(shares), strict=True):
            direction = direction.addcmul(step, share - rho * (change * direction).sum(0))
        return direction
