"""The networks and the training loop that medGAN and its two variants share.

The layers, losses, optimisers and defaults are those of Choi et al. (2017) and Baowaly et al. (2019).
Three things differ from their code. Every epoch draws from all training rows. The held-back tenth
chooses among the epochs that are checked, where they keep the last. Batch normalisation is settled on
one large batch of noise, in place of a thousand small ones.
"""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from bench.core.declare import named_after
from bench.core.errors import BenchError
from bench.plugins.ehr.compute.tensors import SparseRows, arrays_of, floats, seeded
from bench.plugins.ehr.contracts import Training
from bench.plugins.ehr.data.cohort import Matrix

_Count = Annotated[int, (1, 1_000_000)]
WIDTH = 128
_L2 = 0.001
_PRETRAINING_BATCH = 100
_NOISE_ROWS = 5000


class Generator(nn.Module):
    """Noise → three residual blocks → the autoencoder's decoder."""

    def __init__(self, codes: int, binary: bool) -> None:
        super().__init__()
        self.binary = binary
        self.blocks = nn.ModuleList(
            nn.Sequential(
                _glorot(nn.Linear(WIDTH, WIDTH, bias=False)),
                nn.BatchNorm1d(WIDTH, eps=0.001, momentum=0.01),
                nn.Tanh() if binary and last else nn.ReLU(),
            )
            for last in (False, False, True)
        )
        self.decoder = _glorot(nn.Linear(WIDTH, codes))

    def forward(self, rows: int) -> torch.Tensor:
        return self.decode(self.hidden(rows))

    def hidden(self, rows: int) -> torch.Tensor:
        hidden = torch.randn(rows, WIDTH).to(self.decoder.bias.device)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return hidden

    def decode(self, hidden: torch.Tensor) -> torch.Tensor:
        cells = self.decoder(hidden)
        return cells.sigmoid_() if self.binary else cells.relu_()


class Discriminator(nn.Module):
    """Sees each row joined to the mean of its batch.

    The mean is the same for all rows, so its half of the first layer is applied once and not per row,
    and real rows stay sparse. The result is that of the plain network.
    """

    def __init__(self, codes: int) -> None:
        super().__init__()
        first = _glorot(nn.Linear(2 * codes, 2 * WIDTH))
        self.of_row, self.of_mean = (nn.Parameter(half.T.contiguous()) for half in first.weight.data.split(codes, 1))
        self.bias = first.bias
        layers = _glorot(nn.Linear(2 * WIDTH, WIDTH)), _glorot(nn.Linear(WIDTH, 1))
        self.rest = nn.Sequential(nn.ReLU(), layers[0], nn.ReLU(), layers[1], nn.Flatten(-2))

    def first_layer(self, fake: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.bias + fake.mean(0) @ self.of_mean, fake, self.of_row)

    def first_layers(self, real: Matrix, fake: torch.Tensor) -> torch.Tensor:
        """Both batches stacked, real first, so that the later layers and each gradient take one pass."""
        real_mean = floats(np.bincount(real.indices, real.data, real.shape[1]) / real.shape[0], fake.device)
        shifts = torch.addmm(self.bias, torch.stack([real_mean, fake.mean(0)]), self.of_mean)
        return torch.stack([SparseRows(real, fake.device) @ self.of_row, fake @ self.of_row]).add_(shifts[:, None])


class Objective(NamedTuple):
    """The discriminator's loss takes its `first_layers`, and the generator's its `first_layer`."""

    discriminator: Callable[[Discriminator, torch.Tensor], torch.Tensor]
    generator: Callable[[Discriminator, torch.Tensor], torch.Tensor]


def cross_entropy(discriminator: Discriminator, both: torch.Tensor) -> torch.Tensor:
    real, fake = discriminator.rest(both)
    return functional.softplus(-real).mean() + functional.softplus(fake).mean()


@dataclass(frozen=True)
class GanSampler:
    arrays: Mapping[str, Any]
    facts: Mapping[str, float]
    device: str = "cpu"

    def __call__(self, n: int, rng: np.random.Generator) -> Matrix:
        with seeded(rng), torch.no_grad():
            generator = Generator(len(self.arrays["decoder.bias"]), bool(self.arrays["binary"])).eval()
            generator.load_state_dict({name: torch.tensor(self.arrays[name]) for name in generator.state_dict()})
            generator.to(self.device)
            sizes = [min(_NOISE_ROWS, n - start) for start in range(0, n, _NOISE_ROWS)]
            return sparse.vstack([sparse.csr_array(generator(size).round_().numpy(force=True)) for size in sizes])


class Game:
    """The two players and their optimisers."""

    def __init__(self, generator: Generator, objective: Objective) -> None:
        self.generator = generator
        self.discriminator = Discriminator(generator.decoder.out_features).to(generator.decoder.bias.device)
        self._objective = objective
        self._generator_optimizer = _adam(generator)
        self._discriminator_optimizer = _adam(self.discriminator)

    def epoch(self, rows: Matrix, batch_size: int, discriminator_steps: int, rng: np.random.Generator) -> bool:
        """Returns whether every loss stayed finite."""
        generator, discriminator = self.generator, self.discriminator
        for _ in range(math.ceil(rows.shape[0] / batch_size)):
            generator.eval()
            discriminator.requires_grad_(True)
            with torch.no_grad():
                hidden = generator.hidden(discriminator_steps * batch_size)
            for part in hidden.split(batch_size):
                # Decoded a batch at a time, so that the wide rows stay in the processor's cache.
                with torch.no_grad():
                    fake = generator.decode(part)
                real = rows[rng.choice(rows.shape[0], batch_size, replace=False)]
                loss = self._objective.discriminator(discriminator, discriminator.first_layers(real, fake))
                if not _descend(self._discriminator_optimizer, loss):
                    return False
            generator.train()
            discriminator.requires_grad_(False)
            loss = self._objective.generator(discriminator, discriminator.first_layer(generator(batch_size)))
            if not _descend(self._generator_optimizer, loss):
                return False
        return True


def gan_plugin(*, discriminator_steps: int) -> Callable[[Callable[[], Objective]], Callable[..., GanSampler]]:
    """Makes a generator plugin, with the papers' parameters, of a function that gives a variant's losses."""

    def make(variant: Callable[[], Objective]) -> Callable[..., GanSampler]:
        def plugin(
            train: Training,
            rng: np.random.Generator,
            *,
            epochs: _Count = 1000,
            pretraining_epochs: _Count = 100,
            batch_size: _Count = 1000,
            discriminator_steps: _Count = discriminator_steps,
            check_every: _Count = 10,
        ) -> GanSampler:
            schedule = (epochs, pretraining_epochs, batch_size, discriminator_steps, check_every)
            return train_gan(train, rng, variant(), *schedule)

        return named_after(plugin, variant)

    return make


def train_gan(
    train: Training,
    rng: np.random.Generator,
    objective: Objective,
    epochs: int,
    pretraining_epochs: int,
    batch_size: int,
    discriminator_steps: int,
    check_every: int,
) -> GanSampler:
    patients, codes = train.rows.shape
    if patients < 3:
        raise BenchError("a GAN needs at least 3 training patients")
    validation, rows = (train.rows[part] for part in np.split(rng.permutation(patients), [max(patients // 10, 1)]))
    batch_size = max(min(batch_size, rows.shape[0]), 2)
    wanted = floats(validation.mean(axis=0), train.device)
    with seeded(rng):
        game = Game(Generator(codes, train.encoding == "binary").to(train.device), objective)
        _pretrain(game.generator, rows, pretraining_epochs, rng)
        best: tuple[float, dict[str, Any]] = (math.inf, {})
        for epoch in range(1, epochs + 1):
            if not game.epoch(rows, batch_size, discriminator_steps, rng):
                raise BenchError(f"training diverged in epoch {epoch}: a loss is not finite")
            if epoch % check_every == 0 or epoch == epochs:
                settled = _settled(game.generator)
                error = float((settled(_NOISE_ROWS).round_().mean(0) - wanted).square().mean())
                if not math.isfinite(error):
                    raise BenchError(f"training diverged in epoch {epoch}: the output is not finite")
                if error <= best[0]:
                    best = (error, arrays_of(settled))
    arrays = best[1] | {"binary": np.array(game.generator.binary)}
    return GanSampler(arrays, {"epochs": epochs, "batch_size": batch_size}, train.device)


def _pretrain(generator: Generator, rows: Matrix, epochs: int, rng: np.random.Generator) -> None:
    """Train the generator's decoder as the second half of an autoencoder."""
    device = generator.decoder.bias.device
    first = _glorot(nn.Linear(rows.shape[1], WIDTH)).to(device)
    weight = nn.Parameter(first.weight.data.T.contiguous())
    optimizer = _adam(nn.ParameterList([weight, first.bias, *generator.decoder.parameters()]))
    for epoch in range(1, epochs + 1):
        for chosen in np.array_split(rng.permutation(rows.shape[0]), math.ceil(rows.shape[0] / _PRETRAINING_BATCH)):
            batch = rows[chosen]
            hidden, cells = SparseRows(batch, device) @ weight + first.bias, floats(batch.toarray(), device)
            if generator.binary:
                logits = generator.decoder(hidden.tanh())
                loss = functional.binary_cross_entropy_with_logits(logits, cells, reduction="sum") / len(chosen)
            else:
                loss = functional.mse_loss(generator.decoder(hidden.relu()).relu(), cells)
            if not _descend(optimizer, loss):
                raise BenchError(f"training diverged in epoch {epoch} of pretraining: the loss is not finite")


def _settled(generator: Generator) -> Generator:
    settled = copy.deepcopy(generator).requires_grad_(False).train()
    for module in settled.modules():
        if isinstance(module, nn.BatchNorm1d):
            module.momentum = 1.0
    settled(_NOISE_ROWS)
    return settled.eval()


def _adam(module: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam(module.parameters(), weight_decay=_L2, fused=True)


def _descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> bool:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return bool(loss.isfinite())


def _glorot(layer: nn.Linear) -> nn.Linear:
    """TensorFlow's default start, which the published code leaves in place for biases too."""
    nn.init.xavier_uniform_(layer.weight)
    if layer.bias is not None:
        limit = math.sqrt(3 / layer.out_features)
        nn.init.uniform_(layer.bias, -limit, limit)
    return layer
