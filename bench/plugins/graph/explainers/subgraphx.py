"""Yuan et al., On Explainability of Graph Neural Networks via Subgraph Explorations (ICML 2021)."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.copies import Copies
from bench.plugins.graph.compute.fields import LOOP
from bench.plugins.graph.explainers.attribution import slope
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Flags, Floats, Ints

_Count = Annotated[int, (1, 100_000)]
Group = frozenset[int]
"""Positions among a field's nodes."""
_COPIES = 48


def subgraphx(
    classifier: Classifier,
    nodes: Ints,
    seed: int,
    *,
    size: _Count = 5,
    pool: _Count = 10,
    rollouts: _Count = 4,
    samples: _Count = 16,
    expansions: _Count = 14,
    exploration: Annotated[float, (0, 1e6)] = 10.0,
) -> list[Explanation]:
    """The connected subgraph of at most `size` nodes with the highest Shapley value that a tree search finds.

    The paper prunes the whole receptive field node by node, with 20 rollouts and 100 samples. Here the
    search starts from a connected `pool` of nodes, grown by their gradients; a pool as large as the
    field gives the paper's search. All subgraphs are valued on the same coalitions. A node outside a
    coalition sends no messages, where the paper sets its features to zero.
    """
    found = []
    for node in nodes.tolist():
        game = Game(Copies(classifier, node, _COPIES, seed), samples)
        neighbours = game.pool(max(pool, size))
        best = search(neighbours, game.target, game.shapley, size, rollouts, expansions, exploration)
        rows = game.copies.nodes[sorted(best)]
        found.append(game.copies.explanation(rows, {"nodes": np.ones(len(rows), np.float32)}))
    return found


class Game:
    """The players are a field's nodes, and the payoff is the predicted class's probability. The target always plays."""

    def __init__(self, copies: Copies, samples: int) -> None:
        self.copies = copies
        fields, nodes = copies.batch.fields, copies.nodes
        self.target = int(np.searchsorted(nodes, copies.node))
        senders = np.where(fields.edges == LOOP, self.target, copies.places[fields.sources])
        self._senders = torch.from_numpy(fields.owners[fields.destinations] * len(nodes) + senders)
        # Everyone arrives at a random time. The subgraph's times are spread evenly, for less variance.
        draws = np.arange(samples)[:, None]
        arrivals = (draws + copies.noise(-1 - draws)) / samples
        self._earlier = copies.noise((1 + draws) * fields.graph.node_count + nodes) < arrivals
        self._known: dict[bytes, float] = {}

    def shapley(self, groups: Sequence[Group]) -> list[float]:
        """Of each group, as one player among the other nodes."""
        members = np.zeros((len(groups), 1, len(self.copies.nodes)), bool)
        for row, group in zip(members, groups, strict=True):
            row[0, list(group)] = True
        coalitions = np.stack([self._earlier | members, self._earlier & ~members]).reshape(-1, members.shape[2])
        coalitions[:, self.target] = True
        joined, alone = self._payoffs(coalitions).reshape(2, len(groups), -1)
        return (joined - alone).mean(axis=1).tolist()

    def pool(self, count: int) -> dict[int, set[int]]:
        """Grown from the target, each time by the most promising adjacent node. Gives each one's neighbours in it."""
        copies = self.copies
        sources, destinations = np.searchsorted(copies.nodes, copies.batch.fields.graph.edges[:, copies.edges])
        promise = self._promise() if len(copies.nodes) > count else np.zeros(len(copies.nodes))
        order = np.lexsort((copies.noise(copies.nodes), -promise))
        ranks = np.argsort(order)
        adjacent: dict[int, set[int]] = {}
        waiting = [int(ranks[self.target])]
        while waiting and len(adjacent) < count:
            if (node := int(order[heapq.heappop(waiting)])) not in adjacent:
                others = np.concatenate([sources[destinations == node], destinations[sources == node]])
                adjacent[node] = set(others.tolist()) - {node}
                for rank in ranks[others].tolist():
                    heapq.heappush(waiting, rank)
        return {node: others & adjacent.keys() for node, others in adjacent.items()}

    def _payoffs(self, coalitions: Flags) -> np.ndarray:
        """Similar groups meet mostly the same coalitions, so each is run once."""
        keys = [row.tobytes() for row in np.packbits(coalitions, axis=1)]
        new = {key: row for row, key in enumerate(keys) if key not in self._known}
        if new:
            rows = np.resize(list(new.values()), (math.ceil(len(new) / self.copies.count), self.copies.count))
            answers = torch.cat([self._log_payoffs(torch.from_numpy(coalitions[part]).float()) for part in rows])
            self._known.update(zip(new, answers.double().exp().tolist(), strict=False))
        return np.array([self._known[key] for key in keys])

    @torch.enable_grad()
    def _promise(self) -> Floats:
        """Each node's gradient where all are half present: a first-order guess at its Shapley value."""
        present = torch.full((len(self.copies.nodes),), 0.5)
        present[self.target] = 1
        return slope(self._log_payoffs(present.requires_grad_().expand(self.copies.count, -1))[0], present)

    def _log_payoffs(self, present: Tensor) -> Tensor:
        return self.copies.batch.forward(None, present.flatten().index_select(0, self._senders))[
            :, self.copies.predicted
        ]


def search(
    neighbours: dict[int, set[int]],
    target: int,
    value: Callable[[Sequence[Group]], list[float]],
    size: int,
    rollouts: int,
    expansions: int,
    exploration: float,
) -> Group:
    """Monte Carlo tree search. A move prunes a node of low degree, and whatever that cuts off from the target."""
    root = frozenset(neighbours)
    if len(root) <= size:
        return root
    children: dict[Group, list[Group]] = {}
    rewards: dict[Group, float] = {}
    totals: dict[Group, float] = defaultdict(float)
    visits: Counter[Group] = Counter()
    # Among nodes of equal degree, the last to join the pool goes first.
    latest_first = list(neighbours)[:0:-1]

    def expand(group: Group) -> list[Group]:
        by_degree = sorted((node for node in latest_first if node in group), key=lambda n: len(neighbours[n] & group))
        left = list(dict.fromkeys(_reached(neighbours, target, group - {node}) for node in by_degree[:expansions]))
        if new := [child for child in left if child not in rewards]:
            rewards.update(zip(new, value(new), strict=True))
        return left

    def choose(options: list[Group]) -> Group:
        bonus = exploration * math.sqrt(sum(visits[child] for child in options))
        return max(
            options,
            key=lambda one: (totals[one] / (visits[one] or 1) + bonus * rewards[one] / (1 + visits[one]), rewards[one]),
        )

    for _ in range(rollouts):
        path = [root]
        while len(group := path[-1]) > size:
            if group not in children:
                children[group] = expand(group)
            path.append(choose(children[group]))
        for step in path:
            visits[step] += 1
            totals[step] += rewards[group]
    return max((group for group in rewards if len(group) <= size), key=rewards.__getitem__)


def _reached(neighbours: dict[int, set[int]], target: int, within: Group) -> Group:
    reached, frontier = {target}, {target}
    while frontier := set().union(*(neighbours[node] for node in frontier)) & within - reached:
        reached |= frontier
    return frozenset(reached)
