"""The gradient of an attacker's loss for the edges, through the whole training of a linear GCN.

The model is softmax(Â Â X W₁ W₂), so training sees only Z, the training nodes' rows of Â Â X. Every update of W₁ is Zᵀ
times something, hence W₁ = its start + Zᵀ C. Keeping C in place of W₁ makes a step cost the same on any size of graph.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from bench.plugins.graph.graph import Ints
from bench.plugins.graph.poisoning.pairs import Normalised, PairGradient

Matrix = NDArray[Any]
"""Of float32, which numpy's types lose track of in a product."""


class Goal(NamedTuple):
    """The cross-entropy of `labels`: its mean over `train` has `train_weight`, and that over the others the rest."""

    labels: Ints
    train: Ints
    train_weight: float


class Descent(NamedTuple):
    """Gradient descent with momentum on the training labels."""

    steps: int
    lr: float
    momentum: float


class _Step(NamedTuple):
    combination: Matrix
    second: Matrix
    hidden: Matrix
    probabilities: Matrix
    error: Matrix


def meta_gradient(
    normalised: Normalised, features: csr_array, goal: Goal, start: list[Matrix], descent: Descent
) -> PairGradient:
    """Of the goal's loss, after training from the two weight matrices in `start`."""
    labels, train, train_weight = goal
    matrix, truth = normalised.matrix, np.eye(start[1].shape[1], dtype=np.float32)[labels]
    near = matrix[train]
    run = _Run(((near @ matrix) @ features).toarray(), truth[train], start, descent)

    projected = features @ run.weights
    once = matrix @ projected
    shares = np.full((len(labels), 1), (1 - train_weight) / (len(labels) - len(train)), np.float32)
    shares[train] = train_weight / len(train)
    on_logits = (_softmax(matrix @ once) - truth) * shares
    on_once = matrix @ on_logits

    on_walks = features @ run.input_gradient(features.T @ (matrix @ on_once)).T
    chosen = csr_array((np.ones(len(train), np.float32), (train, np.arange(len(train)))), near.T.shape)
    through_training = hstack([chosen, near.T], format="csr"), np.hstack([matrix @ on_walks, on_walks])
    return PairGradient(normalised, np.hstack([on_logits, on_once]), np.hstack([once, projected]), through_training)


class _Run:
    """One training on the rows `inputs`, recorded so that it can be walked backwards."""

    def __init__(self, inputs: Matrix, truth: Matrix, start: list[Matrix], descent: Descent) -> None:
        self._inputs, self._start, self._descent = inputs, start[0], descent
        self._kernel = inputs @ inputs.T if len(inputs) <= 2 * inputs.shape[1] else None
        self._steps = []
        initial, second = inputs @ start[0], start[1]
        combination, velocity, second_velocity = np.zeros_like(initial), np.zeros_like(initial), np.zeros_like(second)
        for _ in range(descent.steps):
            hidden = initial + self._kernel_times(combination)
            probabilities = _softmax(hidden @ second)
            error = (probabilities - truth) / len(truth)
            self._steps.append(_Step(combination, second, hidden, probabilities, error))
            velocity = descent.momentum * velocity + error @ second.T
            second_velocity = descent.momentum * second_velocity + hidden.T @ error
            combination, second = combination - descent.lr * velocity, second - descent.lr * second_velocity
        self._combination, self._first, self._second = combination, start[0] + inputs.T @ combination, second
        self.weights = self._first @ second

    def input_gradient(self, on_weights: Matrix) -> Matrix:
        """From a gradient for the trained `weights`. `on_x` is the gradient for x."""
        inputs, lr, momentum = self._inputs, self._descent.lr, self._descent.momentum
        on_first, on_second = on_weights @ self._second.T, self._first.T @ on_weights
        on_combination = inputs @ on_first
        on_velocity, on_second_velocity = np.zeros_like(on_combination), np.zeros_like(on_second)
        on_hiddens = []
        for _, second, hidden, probabilities, error in reversed(self._steps):
            on_velocity = momentum * on_velocity - lr * on_combination
            on_second_velocity = momentum * on_second_velocity - lr * on_second
            on_error = on_velocity @ second + hidden @ on_second_velocity
            weighed = probabilities * on_error / len(inputs)
            on_logits = weighed - probabilities * _row_sums(weighed)
            on_hiddens.append(error @ on_second_velocity.T + on_logits @ second.T)
            on_second = on_second + on_velocity.T @ error + hidden.T @ on_logits
            on_combination = on_combination + self._kernel_times(on_hiddens[-1])
        left, right = np.hstack(on_hiddens), np.hstack([step.combination for step in reversed(self._steps)])
        if self._kernel is None:
            through_kernel = left @ (right.T @ inputs) + right @ (left.T @ inputs)
        else:
            on_kernel = left @ right.T
            through_kernel = (on_kernel + on_kernel.T) @ inputs
        return through_kernel + np.sum(on_hiddens, axis=0) @ self._start.T + self._combination @ on_first.T

    def _kernel_times(self, thin: Matrix) -> Matrix:
        return self._inputs @ (self._inputs.T @ thin) if self._kernel is None else self._kernel @ thin


def _softmax(logits: Matrix) -> Matrix:
    # On the transpose, since numpy reduces slowly along a short last axis.
    by_class = np.ascontiguousarray(logits.T)
    powers = np.exp(by_class - by_class.max(axis=0))
    return np.ascontiguousarray((powers / powers.sum(axis=0)).T)


def _row_sums(thin: Matrix) -> Matrix:
    return thin @ np.ones((thin.shape[1], 1), thin.dtype)
