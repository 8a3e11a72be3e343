"""Chooses one point of each grid on validation data, with the same number of trials for every method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from bench.core import seeds
from bench.core.cell import Step
from bench.core.discovery.registry import Registry
from bench.core.domain import Axis, Domain
from bench.core.errors import UsageError, unknown
from bench.core.planning.catalog import Catalog, Method
from bench.core.planning.grids import Grids, named
from bench.core.planning.suite import Suite, Tune
from bench.core.store import Store
from bench.core.task import Outcome, Status, Task


@dataclass(frozen=True)
class Search:
    """How one axis is tuned. `metric` is the plugin that gives `measure`, and `sign` is +1 where higher is better."""

    axis: Axis
    metric: str
    measure: str
    sign: int
    trials: int
    at: dict[str, str]


class Choice(NamedTuple):
    """`point` is None while trials have yet to run, and where `problem` says why there will be none."""

    point: str | None = None
    problem: Outcome | None = None


class Tuner:
    """`waiting` holds the trials that can run now, and `later` stands in for those that need another choice first."""

    def __init__(
        self, suite: Suite, domain: Domain, grids: Grids, registry: Registry, catalog: Catalog, store: Store
    ) -> None:
        self._suite = suite
        self._domain = domain
        self._grids = grids
        self._store = store
        metrics = [plugin.name for plugin in registry.of_kind("metric", suite.domain)]
        searches = (self._search(axis, metrics, catalog) for axis in domain.axes if axis.name in suite.tune)
        self.searches = {search.axis.name: search for search in searches if search.trials}
        """In the order of the domain's axes, which is the order of choosing within one stage."""
        self.waiting: dict[Task, None] = {}
        self.later: dict[Task, None] = {}
        self.trials: dict[Task, None] = {}
        """All that were planned, whether finished or not."""
        self._records: dict[tuple[object, ...], dict[str, Any]] = {}

    def tunes(self, axis: str, value: Any) -> bool:
        return axis in self.searches and self._grids.of(self.searches[axis].axis, value) is not None

    def choose(
        self,
        axis: str,
        row: Mapping[str, Any],
        chosen: Mapping[str, str],
        ready: bool,
        plan_trial: Callable[[dict[str, Any]], Step],
    ) -> Choice:
        """For the stage that depends on `row`, given the points `chosen` before it, unless those are not `ready`."""
        search, name = self.searches[axis], row[axis]
        context = {**row, **chosen, **search.at, "metric": search.metric}
        try:
            steps = {point: plan_trial(context | {axis: point}) for point in self._points(search, name, row["seed"])}
        except UsageError as error:
            raise UsageError(f"suite {self._suite.name}, tune.{axis}: {error}") from error
        read = next(iter(steps.values()))
        if axis not in read.row and not read.task.outcome:
            raise UsageError(
                f"suite {self._suite.name}, tune.{axis}: {search.measure} does not depend on the {axis}, "
                "so it cannot choose; name another metric"
            )
        self.trials.update(dict.fromkeys(step.task for step in steps.values()))
        unfinished = [step.task for step in steps.values() if not step.task.outcome]
        if unfinished or not ready:
            (self.waiting if ready else self.later).update(dict.fromkeys(unfinished))
            return Choice()
        choice, scores = self._best(search, {point: step.task for point, step in steps.items()})
        others = [one.name for one in self._domain.axes if one.name not in (axis, *self._domain.settings)]
        place = {other: row[other] for other in others if row.get(other)}
        record = {"method": name, "place": place, "seed": row["seed"], "chosen": choice.point, "scores": scores}
        self._records[axis, name, *place.items(), row["seed"]] = record
        return choice

    def record(self) -> dict[str, Any]:
        """What run.json says of each tuned axis."""
        facts: dict[str, dict[str, Any]] = {}
        for name, search in self.searches.items():
            values = [value for axis, value in named(self._suite.slices, self._domain) if axis is search.axis]
            grids = {value: grid.values for value in values if (grid := self._grids.of(search.axis, value))}
            if choices := [record for key, record in self._records.items() if key[0] == name]:
                better = "higher" if search.sign > 0 else "lower"
                facts[name] = {"metric": search.measure, "better": better, "data": self._domain.validation}
                facts[name] |= {"trials": search.trials, "at": search.at, "grids": grids, "choices": choices}
        return facts

    def _points(self, search: Search, name: str, seed: int) -> list[str]:
        grid = self._grids.of(search.axis, name)
        assert grid
        drawn = seeds.stream(seed, "tune", search.axis.name, name).choice(grid.size, search.trials, replace=False)
        return grid.labels(name, sorted(drawn.tolist()))

    def _best(self, search: Search, trials: Mapping[str, Task]) -> tuple[Choice, dict[str, float | None]]:
        """A trial that breaks stops the choice: among the survivors it would depend on the machine's luck."""
        found = {point: self._score(search, task) for point, task in trials.items()}
        values = {point: score for point, score in found.items() if isinstance(score, float)}
        scores = {point: values.get(point) for point in found}
        problems = [score for score in found.values() if isinstance(score, Outcome)]
        broken = [problem for problem in problems if problem.status is not Status.NOT_APPLICABLE]
        if broken or not values:
            return Choice(problem=(broken or problems)[0]), scores
        return Choice(max(values, key=lambda point: search.sign * values[point])), scores

    def _score(self, search: Search, trial: Task) -> float | Outcome:
        assert trial.outcome
        status, reason = trial.outcome[:2]
        if status is Status.OK:
            found = [one for one in self._store[trial.key] if one.metric == search.measure]
            if len(found) > 1:
                raise UsageError(f"tune.{search.axis.name}: {search.measure} is a curve; name a metric with one value")
            if found[0].value is not None:
                return float(found[0].value)
            status, reason = Status.NOT_APPLICABLE, f"{search.measure}: {found[0].reason}"
        return Outcome(status, f"while tuning the {search.axis.name}: {reason}")

    def _search(self, axis: Axis, metrics: list[str], catalog: Catalog) -> Search:
        tune = self._suite.tune[axis.name]
        try:
            method = _giver(tune.metric, metrics, self._domain.axis("metric"), catalog)
            # A metric that cannot be imported fails its trials, whichever way they would be ranked.
            sign = 1 if method.broken else method.measures[tune.metric].sign(axis.kind)
            if not sign:
                raise UsageError(f"{tune.metric} has no better direction, so it cannot choose")
            return Search(axis, method.name, tune.metric, sign, self._trials(axis, tune), tune.at)
        except UsageError as error:
            raise UsageError(f"suite {self._suite.name}, tune.{axis.name}: {error}") from error

    def _trials(self, axis: Axis, tune: Tune) -> int:
        """From all of the suite's grids, so that `--only` changes no choice."""
        sizes = {plugin.name: grid.size for plugin, grid in self._grids.of_plugin.items() if plugin.kind == axis.kind}
        if not sizes:
            return 0
        smallest = min(sizes, key=sizes.__getitem__)
        if tune.trials is not None and tune.trials > sizes[smallest]:
            raise UsageError(
                f"every method gets {tune.trials} trials, but the grid of {smallest} has {sizes[smallest]} points; "
                "give it more values, or lower trials"
            )
        return sizes[smallest] if tune.trials is None else tune.trials


def _giver(measure: str, metrics: list[str], axis: Axis, catalog: Catalog) -> Method:
    """The metric of that name, or the one that declares it under `also`."""
    if measure in metrics:
        return catalog.method(axis, measure)
    catalog.add((axis, name) for name in metrics)
    givers = {name: method for method in (catalog.method(axis, name) for name in metrics) for name in method.measures}
    if measure not in givers:
        raise unknown("metric", measure, givers)
    return givers[measure]
