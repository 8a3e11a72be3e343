"""The network of `next-code` and `next-code-dp`.

A patient is the list of their codes, commonest first. From the sum of the embeddings of the codes so
far, the network gives each later code's hazard: its chance of being the next one if none before it is.
That factorises the row as NADE does (Larochelle and Murray 2011), and the state changes only at a code
that is held, so a patient costs about one logit a column however long the list is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from bench.plugins.ehr.compute.tensors import floats, seeded
from bench.plugins.ehr.data.cohort import Floats, Indices, Matrix, lengths

_POSITIONS = 32
_SAMPLED_AT_ONCE = 4096


class Span(NamedTuple):
    """The steps that decide any of a block's columns, and for each, which it decides and which comes next."""

    steps: torch.Tensor
    is_open: torch.Tensor
    is_next: torch.Tensor


class Steps(NamedTuple):
    """One entry for a patient's start and one for each of their codes; `following` is `codes` at the end."""

    token: torch.Tensor
    level: torch.Tensor
    position: torch.Tensor
    first_open: torch.Tensor
    following: torch.Tensor
    following_level: torch.Tensor

    @property
    def patient(self) -> torch.Tensor:
        return (self.position == 0).cumsum(0) - 1

    def spanning(self, low: int, high: int) -> Span:
        steps = ((self.first_open < high) & (self.following >= low)).nonzero()[:, 0]
        # Row i of this table marks the block's columns from i on.
        onward = torch.ones(high - low + 2, high - low).triu_()
        first, following = ((part[steps] - low).clamp(0, high - low) for part in (self.first_open, self.following))
        beyond = onward.index_select(0, following + 1)
        return Span(steps, onward.index_select(0, first) - beyond, onward.index_select(0, following) - beyond)


def steps_of(rows: Matrix, strata: Indices) -> Steps:
    """`rows` has its columns in the model's order, and holds each count's level, from 1."""
    codes, starts, ends = rows.shape[1], rows.indptr[:-1], rows.indptr[1:]
    sizes = lengths(rows) + 1
    parts = (
        np.insert(rows.indices, starts, codes + strata),
        np.insert(rows.data - 1, starts, 0),
        np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes),
        np.insert(rows.indices + 1, starts, 0),
        np.insert(rows.indices, ends, codes),
        np.insert(rows.data - 1, ends, 0),
    )
    return Steps(*(torch.from_numpy(part.astype(np.int64)) for part in parts))


def in_model_order(rows: Matrix, order: Indices, levels: Indices) -> Matrix:
    ordered = rows[:, order].sorted_indices()
    ordered.data = np.searchsorted(levels, ordered.data.clip(max=levels[-1])) + 1
    return ordered


class Network(nn.Module):
    def __init__(self, codes: int, groups: int, levels: int, width: int) -> None:
        super().__init__()
        self.codes = codes
        self.token = nn.Embedding(codes + groups, width)
        self.position = nn.Embedding(_POSITIONS, width)
        self.mix = nn.Linear(width, width)
        self.hazard = nn.Linear(width, codes)
        self.counted = levels > 1
        if self.counted:
            self.level = nn.Embedding(levels, width)
            self.asked = nn.Embedding(codes + 1, width)
            self.count = nn.Linear(width, levels)
        for module in self.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=0.1)
        # Narrow blocks among the common codes, where the state changes often.
        edges = [0, 32, 64, 128, 192, 256, 384, *range(512, codes, 320)]
        self.blocks = list(pairwise([*(edge for edge in edges if edge < codes), codes]))

    @torch.no_grad()
    def start_independent(self, prevalence: Floats, level_shares: Floats) -> None:
        """Start as independent columns, so that all else must be earned from the data."""
        self.hazard.weight.zero_()
        self.hazard.bias.copy_(torch.logit(floats(prevalence), eps=1e-7))
        if self.counted:
            self.count.weight.zero_()
            self.count.bias.copy_(floats(np.log(level_shares)))

    def embed(self, token: torch.Tensor, level: torch.Tensor) -> torch.Tensor:
        return self.token(token) + self.level(level) if self.counted else self.token(token)

    def state(self, sums: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        first = functional.relu(sums + self.position(position.clamp(max=_POSITIONS - 1)))
        return first + functional.relu(self.mix(first))

    def level_logits(self, state: torch.Tensor, code: torch.Tensor) -> torch.Tensor:
        return self.count(functional.relu(state + self.asked(code)))

    def states(self, steps: Steps) -> torch.Tensor:
        embedded = self.embed(steps.token, steps.level)
        running = embedded.T.contiguous().cumsum(1).T.contiguous()
        start = torch.arange(len(embedded)) - steps.position
        return self.state(running - (running - embedded).index_select(0, start), steps.position)

    def total_loss(self, steps: Steps) -> torch.Tensor:
        """The negative log-likelihood, summed over patients. A step meets only the blocks that it spans."""
        state = self.states(steps)
        spans = [steps.spanning(low, high) for low, high in self.blocks]
        states = state.index_select(0, torch.cat([span.steps for span in spans])).split([len(s.steps) for s in spans])
        widths = [high - low for low, high in self.blocks]
        weights, biases = self.hazard.weight.split(widths), self.hazard.bias.split(widths)
        loss = self._level_losses(state, steps).sum()
        for span, part, weight, bias in zip(spans, states, weights, biases, strict=True):
            logits = functional.linear(part, weight, bias)
            loss = loss + functional.binary_cross_entropy_with_logits(
                logits, span.is_next, span.is_open, reduction="sum"
            )
        return loss

    def forward(self, steps: Steps) -> torch.Tensor:
        """Each patient's negative log-likelihood, with patients on the first axis as Opacus needs them."""
        patient = steps.patient
        shape = (int(patient[-1]) + 1, int(steps.position.max()) + 1)

        def pad(part: torch.Tensor, filler: int = 0) -> torch.Tensor:
            return torch.full(shape, filler).index_put_((patient, steps.position), part)

        padded = Steps(*map(pad, steps))._replace(following=pad(steps.following, self.codes))
        state = self.state(self.embed(padded.token, padded.level).cumsum(1), padded.position)
        held = torch.zeros(shape[0], self.codes + 1).scatter_(1, padded.following, 1.0)[:, :-1]
        deciding_step = (held.cumsum(1) - held).long()
        logits = self.hazard(state).gather(1, deciding_step[:, None])[:, 0]
        losses = functional.binary_cross_entropy_with_logits(logits, held, reduction="none")
        return losses.sum(1) + self._level_losses(state, padded).sum(1)

    def _level_losses(self, state: torch.Tensor, steps: Steps) -> torch.Tensor:
        if not self.counted:
            return torch.zeros(steps.following.shape)
        chances = self.level_logits(state, steps.following).log_softmax(-1)
        return -chances.gather(-1, steps.following_level[..., None])[..., 0] * (steps.following < self.codes)


@dataclass(frozen=True)
class SequenceSampler:
    """`arrays` holds the network's weights, its `order` of the columns and the count of each of its `levels`.

    It may hold `pairs`, whose cell (i, j) adds to code j's logit for the holders of code i.
    """

    arrays: Mapping[str, Any]
    facts: Mapping[str, float]

    def __call__(self, n: int, rng: np.random.Generator, strata: Indices | None = None) -> Matrix:
        groups = np.zeros(n, np.int64) if strata is None else strata.astype(np.int64)
        with seeded(rng), torch.no_grad():
            network = self._network()
            starts = range(0, n, _SAMPLED_AT_ONCE)
            return sparse.vstack([self._draw(network, groups[s : s + _SAMPLED_AT_ONCE], rng) for s in starts])

    def _network(self) -> Network:
        codes, (tokens, width) = len(self.arrays["order"]), self.arrays["token.weight"].shape
        network = Network(codes, tokens - codes, len(self.arrays["levels"]), width)
        network.load_state_dict({name: floats(self.arrays[name]) for name in network.state_dict()})
        return network

    def _draw(self, network: Network, strata: Indices, rng: np.random.Generator) -> Matrix:
        n = len(strata)
        position, first_open = torch.zeros(2, n, dtype=torch.int64)
        sums = network.embed(torch.from_numpy(strata) + network.codes, position)
        state = network.state(sums, position)
        pairs = floats(self.arrays["pairs"]) if "pairs" in self.arrays else None
        bias = network.hazard.bias.repeat(n, 1)
        drawn = []
        for low, high in network.blocks:
            rows = torch.arange(n)
            while len(rows):
                logits = torch.addmm(bias[rows, low:high], state[rows], network.hazard.weight[low:high].T)
                # The next code is where the summed hazard passes an exponential draw.
                hazards = functional.softplus(logits) * (torch.arange(low, high) >= first_open[rows, None])
                limits = floats(rng.exponential(size=(len(rows), 1)))
                code = low + torch.searchsorted(hazards.cumsum(1), limits, right=True)[:, 0]
                rows, code = rows[code < high], code[code < high]
                level = torch.zeros_like(code)
                if network.counted:
                    logits = network.level_logits(state[rows], code)
                    level = (logits + floats(rng.gumbel(size=tuple(logits.shape)))).argmax(1)
                drawn.append(torch.stack([rows, code, level]))
                sums[rows] += network.embed(code, level)
                if pairs is not None:
                    bias.index_add_(0, rows, pairs.index_select(0, code))
                position[rows] += 1
                first_open[rows] = code + 1
                state[rows] = network.state(sums[rows], position[rows])
        row, rank, which = torch.cat(drawn, 1).numpy()
        cells = (self.arrays["levels"][which], (row, self.arrays["order"][rank]))
        return sparse.csr_array(cells, shape=(n, network.codes))
