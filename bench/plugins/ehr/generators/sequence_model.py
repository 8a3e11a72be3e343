"""The network of `next-code` and `next-code-dp`.

A patient is the list of their codes, in order of frequency. From the sum of the embeddings of the codes so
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

from bench.plugins.ehr.compute.tensors import Device, floats, seeded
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
        onward = torch.ones(high - low + 2, high - low, device=steps.device).triu_()
        first, following = ((part[steps] - low).clamp(0, high - low) for part in (self.first_open, self.following))
        beyond = onward.index_select(0, following + 1)
        return Span(steps, onward.index_select(0, first) - beyond, onward.index_select(0, following) - beyond)


def steps_of(rows: Matrix, strata: Indices, device: Device = "cpu") -> Steps:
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
    return Steps(*(torch.from_numpy(part.astype(np.int64)).to(device) for part in parts))


def in_model_order(rows: Matrix, order: Indices, levels: Indices) -> Matrix:
    ordered = rows[:, order].sorted_indices()
    ordered.data = np.searchsorted(levels, ordered.data.clip(max=levels[-1])) + 1
    return ordered


class Direct(NamedTuple):
    """What holding code i adds to the logit of a later code j, and what being in group g adds."""

    pairs: torch.Tensor
    groups: torch.Tensor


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
        # Narrow blocks at the ends, one of which has the common codes, where the state changes often.
        edges = [edge for edge in (0, 32, 64, 128, 224, *range(384, codes, 320)) if 2 * edge < codes]
        self.blocks = list(pairwise([*edges, *(codes - edge for edge in reversed(edges))]))

    @torch.no_grad()
    def start_from(self, bias: torch.Tensor, level_shares: Floats) -> None:
        """Start from the biases alone, so that all else must be earned from the data."""
        self.hazard.weight.zero_()
        self.hazard.bias.copy_(bias)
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
        start = torch.arange(len(embedded), device=embedded.device) - steps.position
        return self.state(running - (running - embedded).index_select(0, start), steps.position)

    def total_loss(self, steps: Steps, offsets: torch.Tensor) -> torch.Tensor:
        """The negative log-likelihood, summed over patients, with `offsets` added to each patient's logits.

        A step meets only the blocks that it spans.
        """
        state, patient = self.states(steps), steps.patient
        spans = [steps.spanning(low, high) for low, high in self.blocks]
        states = state.index_select(0, torch.cat([span.steps for span in spans])).split([len(s.steps) for s in spans])
        widths = [high - low for low, high in self.blocks]
        weights, biases = self.hazard.weight.split(widths), self.hazard.bias.split(widths)
        loss = self._level_losses(state, steps).sum()
        for span, part, weight, bias, own in zip(spans, states, weights, biases, offsets.split(widths, 1), strict=True):
            logits = functional.linear(part, weight, bias) + own.index_select(0, patient[span.steps])
            loss = loss + functional.binary_cross_entropy_with_logits(
                logits, span.is_next, span.is_open, reduction="sum"
            )
        return loss

    def forward(self, steps: Steps) -> torch.Tensor:
        """Each patient's negative log-likelihood, with patients on the first axis as Opacus needs them."""
        patient = steps.patient
        shape = (int(patient[-1]) + 1, int(steps.position.max()) + 1)

        def pad(part: torch.Tensor, filler: int = 0) -> torch.Tensor:
            return part.new_full(shape, filler).index_put_((patient, steps.position), part)

        padded = Steps(*map(pad, steps))._replace(following=pad(steps.following, self.codes))
        state = self.state(self.embed(padded.token, padded.level).cumsum(1), padded.position)
        held = state.new_zeros(shape[0], self.codes + 1).scatter_(1, padded.following, 1.0)[:, :-1]
        deciding_step = (held.cumsum(1) - held).long()
        logits = self.hazard(state).gather(1, deciding_step[:, None])[:, 0]
        losses = functional.binary_cross_entropy_with_logits(logits, held, reduction="none")
        return losses.sum(1) + self._level_losses(state, padded).sum(1)

    def _level_losses(self, state: torch.Tensor, steps: Steps) -> torch.Tensor:
        if not self.counted:
            return state.new_zeros(steps.following.shape)
        chances = self.level_logits(state, steps.following).log_softmax(-1)
        return -chances.gather(-1, steps.following_level[..., None])[..., 0] * (steps.following < self.codes)


@dataclass(frozen=True)
class SequenceSampler:
    """`arrays` holds the network's weights, its `order` of the columns and the count of each of its `levels`.

    It may hold the weights of `Direct`, under their names.
    """

    arrays: Mapping[str, Any]
    facts: Mapping[str, float]
    device: str = "cpu"

    def __call__(self, n: int, rng: np.random.Generator, strata: Indices | None = None) -> Matrix:
        groups = np.zeros(n, np.int64) if strata is None else strata
        with seeded(rng):
            network = self._network()
            shapes = {"pairs": network.codes, "groups": network.token.num_embeddings - network.codes}
            weights = (self.arrays.get(name, np.zeros((size, network.codes))) for name, size in shapes.items())
            ordered = sample(network, Direct(*(floats(part, self.device) for part in weights)), groups, rng).tocoo()
        cells = (self.arrays["levels"][ordered.data - 1], (ordered.row, self.arrays["order"][ordered.col]))
        return sparse.csr_array(cells, shape=ordered.shape)

    def _network(self) -> Network:
        codes, (tokens, width) = len(self.arrays["order"]), self.arrays["token.weight"].shape
        network = Network(codes, tokens - codes, len(self.arrays["levels"]), width)
        network.load_state_dict({name: floats(self.arrays[name]) for name in network.state_dict()})
        return network.to(self.device)


@torch.no_grad()
def sample(network: Network, direct: Direct, strata: Indices, rng: np.random.Generator) -> Matrix:
    """A patient for each of `strata`, in the form that `steps_of` takes."""
    starts = range(0, len(strata), _SAMPLED_AT_ONCE)
    return sparse.vstack([_draw(network, direct, strata[s : s + _SAMPLED_AT_ONCE], rng) for s in starts])


def _draw(network: Network, direct: Direct, strata: Indices, rng: np.random.Generator) -> Matrix:
    n, device = len(strata), network.hazard.bias.device
    position, first_open = torch.zeros(2, n, dtype=torch.int64, device=device)
    group = torch.tensor(strata, dtype=torch.int64, device=device)
    sums = network.embed(group + network.codes, position)
    state = network.state(sums, position)
    bias = network.hazard.bias + direct.groups[group]
    drawn = []
    for low, high in network.blocks:
        rows, columns = torch.arange(n, device=device), torch.arange(low, high, device=device)
        while len(rows):
            logits = torch.addmm(bias[rows, low:high], state[rows], network.hazard.weight[low:high].T)
            # The next code is where the summed hazard passes an exponential draw.
            hazards = functional.softplus(logits) * (columns >= first_open[rows, None])
            limits = floats(rng.exponential(size=(len(rows), 1)), device)
            code = low + torch.searchsorted(hazards.cumsum(1), limits, right=True)[:, 0]
            rows, code = rows[code < high], code[code < high]
            level = torch.zeros_like(code)
            if network.counted:
                logits = network.level_logits(state[rows], code)
                level = (logits + floats(rng.gumbel(size=tuple(logits.shape)), device)).argmax(1)
            drawn.append(torch.stack([rows, code, level]))
            sums[rows] += network.embed(code, level)
            bias[:, low:].index_add_(0, rows, direct.pairs[:, low:].index_select(0, code))
            position[rows] += 1
            first_open[rows] = code + 1
            state[rows] = network.state(sums[rows], position[rows])
    row, rank, which = torch.cat(drawn, 1).numpy(force=True)
    return sparse.csr_array((which + 1, (row, rank)), shape=(n, network.codes))
