"""From a request to a plan. Everything that can be refused is refused here, before any work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from bench.core.discovery.fingerprint import Fingerprints
from bench.core.discovery.registry import Registry
from bench.core.domain import Domain
from bench.core.errors import UsageError
from bench.core.execution.execute import Executor, outstanding
from bench.core.execution.slots import Capacity, LocalWorkers
from bench.core.planning import checks, outside, remote, selection, shards
from bench.core.planning.assignments import assign
from bench.core.planning.catalog import Catalog, Method
from bench.core.planning.plan import Planner
from bench.core.planning.request import Request
from bench.core.planning.suite import Slice, Suite, load_suite
from bench.core.report.publish import check_destination
from bench.core.store import Store, cache_folder
from bench.core.task import Task


@dataclass(frozen=True)
class Plan:
    """`goals` are the tasks that give scores, and `pending` those of all `tasks` that must run."""

    request: Request
    key: str
    gathered: set[str]
    suite: Suite
    domain: Domain
    picks: Slice
    departures: list[str]
    settings: dict[str, Any]
    methods: list[Method]
    libraries: dict[str, str]
    store: Store
    capacity: Capacity
    card: str
    cluster: "remote.ClusterWorkers | None"
    executor: Executor
    tasks: list[Task]
    goals: list[Task]
    pending: list[Task]


@contextmanager
def prepare(request: Request, registry: Registry) -> Iterator[Plan]:
    """The workers that described the plugins live until the block ends, so that tasks need not import them again."""
    written = load_suite(request.suite, request.size, registry)
    domain = registry.domain(written.domain)
    picks = selection.pick(request.only, written, domain, registry)
    suite = selection.adjust(written, domain, picks, request.set, request.seeds, request.timeout)
    capacity = Capacity.choose(request.jobs, request.device)
    if capacity.device not in ("cpu", *domain.devices):
        raise UsageError(f"the domain {suite.domain!r} cannot compute on {capacity.device}; use --device cpu")
    for standard in (True, False):
        check_destination(request.folder(suite.name, standard))
    joining = outside.candidates(suite, domain, registry, picks)
    # The suite's own parameters may name plugins that the user's picks leave out.
    products = [*written.slices, *suite.slices]
    named = [(domain.axis(axis), value) for axes in products for axis in axes for value in axes[axis]]
    implied = [(axis, value) for axis in domain.axes for value in (axis.default, axis.baseline) if value]
    plugins = {
        (axis, value): registry.for_value(suite.domain, axis, value)
        for axis, value in dict.fromkeys([*named, *implied, *joining])
        if axis.kind and value
    }
    store = Store(cache_folder())
    fingerprints = Fingerprints(store)
    with (
        remote.connect(request.scheduler, capacity, request.jobs) as cluster,
        LocalWorkers(replace(capacity, jobs=1) if cluster else capacity, fingerprints.checksums) as workers,
    ):
        executor = Executor(workers, store, capacity.device, domain.confidential)
        probe = domain.devices.get(capacity.device, "")
        card = probe and (cluster or workers).card(probe)
        catalog = Catalog(suite.domain, registry, store, fingerprints, executor)
        settings = assign(suite.set, domain, plugins, catalog)
        catalog.add(plugins)
        suite = outside.join(suite, joining, catalog)
        checks.check_boards(suite, domain, registry, catalog)
        planner = Planner(suite, domain, catalog, settings, fingerprints, (capacity.threads, capacity.device, card))
        goals = planner.goals()
        methods = list(planner.used)
        checks.check_picks(picks, goals, suite, methods)
        checks.check_rows(goals, domain, methods)
        key = shards.plan_key(goals)
        tasks = list(planner.tasks.values())
        if request.shard:
            goals = shards.share(goals, shards.Shard.parse(request.shard))
            needed = {task for goal in goals for task in shards.lineage(goal)}
            tasks = [task for task in tasks if task in needed]
        pending = outstanding(goals, store, request.fresh)
        if cluster:
            remote.brief(cluster, pending, methods, store, fingerprints.checksums, probe, card)
            executor = Executor(cluster, store, capacity.device, domain.confidential)
            capacity = replace(capacity, jobs=cluster.places())
        yield Plan(
            request=request,
            key=key,
            gathered=planner.gathered,
            suite=suite,
            domain=domain,
            picks=picks,
            departures=request.departures(written, picks, registry),
            settings=settings,
            methods=methods,
            libraries=fingerprints.libraries,
            store=store,
            capacity=capacity,
            card=card,
            cluster=cluster,
            executor=executor,
            tasks=tasks,
            goals=goals,
            pending=pending,
        )
