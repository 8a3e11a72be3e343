"""Our own attack: clusters stand in for the classes, and each query tries to pull the target into one.

For a foreign cluster, the flips are chosen greedily and exactly on a linear GCN that scores that
cluster against the target's own. Coarse clusters come first, and near ones before far ones.
Nothing that one target's queries reveal is used for another.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import torch

from bench.core.oracle import Oracle
from bench.plugins.graph.attacks.clusters import clusters_of
from bench.plugins.graph.attacks.one_query import published
from bench.plugins.graph.attacks.search import first_success
from bench.plugins.graph.compute.linear import Doubles, Linear, LinearTarget
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.graph import Ints
from bench.plugins.graph.threat import Target, attack

_PASSES = 4
_EXPLORING_QUERIES = 3
_RIDGE = 0.01


@attack(sees=["label"], changes=["edges"], control="random-search")
def cluster_search(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """Join the target to the most telling nodes of one foreign cluster after another, until its label changes."""
    return first_success(target, oracle, (target.flip(flips) for _, flips in _Search(target).proposals()))


@attack(sees=["label", "explanation"], changes=["edges"], control="cluster-search")
def cluster_search_explained(
    target: Target, oracle: Oracle[Edit], rng: np.random.Generator, *, weight: Annotated[float, (0, 100)] = 0.15
) -> Edit:
    """cluster-search that spends its first query on the explanation, to learn which features uphold the label."""
    found, graph = published(oracle), target.graph
    counted = found.feature_mask > 0
    # A mask starts near one half, and rises for a feature that speaks for the label.
    votes = np.bincount(found.cells[counted, 1], found.feature_mask[counted] - 0.5, graph.feature_count)
    upholding = weight * np.sign(votes) / np.sqrt(np.count_nonzero(votes) or 1)
    search = _Search(target, Linear.of(graph.adjacency, graph.features @ upholding[:, None]))
    return first_success(target, oracle, (target.flip(flips) for _, flips in search.proposals()))


@attack(sees=["label"], changes=["edges", "features"], control="cluster-search")
def cluster_search_joint(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """cluster-search that also moves the target's own features toward the cluster, with a budget for each kind."""
    weights, (low, high) = clusters_of(target.graph).weights, target.graph.feature_range
    own = target.graph.features[[target.node]].toarray()[0]

    def joint(direction: Doubles, flips: list[int]) -> Edit:
        slopes = weights @ direction
        values = np.where(slopes > 0, high, low)
        gains = (values - own) * slopes
        best = np.argsort(-gains, kind="stable")[: min(target.feature_budget, np.count_nonzero(gains > 0))]
        edit = target.flip(flips)
        return Edit(edit.add, edit.remove, np.stack([np.full(len(best), target.node), best], axis=1), values[best])

    return first_success(target, oracle, (joint(*proposal) for proposal in _Search(target).proposals()))


@attack(sees=["scores"], changes=["edges"], control="cluster-search")
def cluster_search_scores(target: Target, oracle: Oracle[Edit], rng: np.random.Generator) -> Edit:
    """cluster-search that regresses the scores on the clusters, and follows that fit at every other query."""
    search = _Search(target)
    exploring = search.proposals()
    asked: list[tuple[float, list[int], Doubles, Doubles]] = []
    while oracle.remaining:
        flips = None
        if len(asked) >= _EXPLORING_QUERIES and len(asked) % 2:
            flips = search.fresh(_fitted_direction(target, *(np.array([one[k] for one in asked]) for k in (2, 3))))
        if not (flips := flips or next(exploring, (None, None))[1]):
            break
        scores = oracle.ask([target.flip(flips)], "scores")[0]
        asked.append((float(target.margin(torch.from_numpy(scores))), flips, search.logits(flips), scores))
        if asked[-1][0] > 0:
            break
    return target.flip(max(asked, key=lambda one: one[0])[1] if asked else [])


def _fitted_direction(target: Target, logits: Doubles, scores: Doubles) -> Doubles:
    """The mix of clusters that best explains the lead of the wanted class, or of the one that came closest."""
    leads = scores - scores[:, [target.label]]
    leads[:, target.label] = -np.inf
    lead = leads[:, int(leads.max(axis=0).argmax()) if target.wanted is None else target.wanted]
    gram = logits @ logits.T
    return logits.T @ np.linalg.solve(gram + (_RIDGE * gram.diagonal().mean() + 1e-12) * np.eye(len(gram)), lead)


class _Search:
    """`upholding` is a further model of what keeps the target's label, to be steered away from."""

    def __init__(self, target: Target, upholding: Linear | None = None) -> None:
        self._target = target
        self._clusters = clusters_of(target.graph)
        self._upholding = upholding
        self._tried: set[frozenset[int]] = {frozenset()}

    def proposals(self) -> Iterator[tuple[Doubles, list[int]]]:
        """Mixes of clusters, each with flips not tried yet. A later pass shuns the nodes that earlier ones used."""
        clusters, node = self._clusters, self._target.node
        order = np.lexsort((-self.logits([]), clusters.levels))
        for _ in range(_PASSES if self._target.edge_budget else 0):
            used = np.array(sorted(frozenset().union(*self._tried)), np.int64)
            for cluster in order:
                if cluster != (home := clusters.members[clusters.levels[cluster], node]):
                    direction = np.zeros(len(order))
                    direction[[cluster, home]] = 1, -1
                    if flips := self.fresh(direction, used):
                        yield direction, flips

    def fresh(self, direction: Doubles, shunned: Ints | None = None) -> list[int] | None:
        """The flips that push that mix of clusters highest, unless they were tried before."""
        model = self._clusters.model.mixed(direction[:, None])
        if against := self._upholding:
            model = Linear(model.adjacency, model.values - against.values, model.sums - against.sums)
        flips = self._greedy(model, shunned)
        if frozenset(flips) in self._tried:
            return None
        self._tried.add(frozenset(flips))
        return flips

    def logits(self, flips: list[int]) -> Doubles:
        """The target's score for each cluster after those flips."""
        state = LinearTarget(self._clusters.model, self._target.node)
        for partner in flips:
            state.flip(partner)
        return state.logits()

    def _greedy(self, model: Linear, shunned: Ints | None) -> list[int]:
        node, budget = self._target.node, self._target.edge_budget
        state = LinearTarget(model, node)
        # Roughly what each node would add to the target's score, to keep the exact search to a few.
        pull = model.sums[:, 0] / state.degrees + model.values[:, 0] / np.sqrt(state.degrees) / (budget + 2)
        if shunned is not None:
            pull[shunned] = -np.inf
        count = min(2 * budget + 2, len(pull))
        pool = np.union1d(np.argpartition(-pull, count - 1)[:count], self._target.graph.neighbours(node))
        pool = pool[pool != node]
        for _ in range(min(budget, len(pool))):
            best = int(state.logits_after(pool)[:, 0].argmax())
            state.flip(int(pool[best]))
            pool = np.delete(pool, best)
        return state.flipped
