"""The scheduling loop: runs what the store lacks, each task once its inputs have ended."""

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Self

from bench.core.execution.slots import Capacity, Slot
from bench.core.execution.worker import Order
from bench.core.job import Job
from bench.core.store import Store
from bench.core.task import DONE, Outcome, Status, Task


def outstanding(goals: Iterable[Task], store: Store, fresh: bool = False) -> list[Task]:
    """The tasks to run, inputs first. Those found in the store are marked as done."""
    found: dict[Task, None] = {}

    def visit(task: Task) -> None:
        if task.outcome or task in found:
            return
        if not fresh and task.key in store:
            task.outcome = DONE
            return
        for source in task.sources():
            visit(source)
        found[task] = None

    for goal in goals:
        visit(goal)
    # Seed by seed, so that every kind of failure shows early and the time left is soon known.
    return sorted(found, key=lambda task: -1 if task.seed is None else task.seed)


class Executor:
    """Workers start when first needed, and end with the `with` block.

    `checksums` holds, by module, the source that the tasks' keys were made from.
    """

    def __init__(self, store: Store, capacity: Capacity, confidential: bool, checksums: Mapping[str, str]) -> None:
        self._store = store
        self._confidential = confidential
        self._device = capacity.device
        self._slots = [Slot(capacity.threads, checksums) for _ in range(capacity.jobs)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for slot in self._slots:
            slot.stop()

    def run(self, tasks: list[Task], timeout: float, finished: Callable[[Task, bool], None] | None = None) -> None:
        """Give every task its outcome. `finished` hears of each, and whether it ran or an input had failed."""
        queue = _Queue(tasks)
        idle = self._slots[::-1]
        busy: dict[Slot, Task] = {}

        def end(task: Task, outcome: Outcome, ran: bool) -> None:
            task.outcome = outcome
            queue.release(task)
            if finished:
                finished(task, ran)

        while queue or busy:
            while queue and idle:
                task = queue.pop()
                if blocked := first_problem(task.sources()):
                    end(task, blocked, ran=False)
                else:
                    busy[slot := idle.pop()] = task
                    slot.begin(self._order(task), timeout)
            if busy:
                seconds = min(slot.deadline for slot in busy) - time.monotonic()
                wait([slot.future for slot in busy], max(seconds, 0), FIRST_COMPLETED)
            for slot in list(busy):
                if outcome := slot.poll():
                    idle.append(slot)
                    end(busy.pop(slot), outcome, ran=True)

    def _order(self, task: Task) -> Order:
        job = Job(task.values, task.calls, task.seed, self._device)
        return Order(task.key, task.run, task.label, job, task.input_keys(), self._store, self._confidential)


def first_problem(tasks: Iterable[Task]) -> Outcome | None:
    """What a task inherits from inputs that did not succeed."""
    for task in tasks:
        if task.outcome and task.outcome.status is not Status.OK:
            return Outcome(task.outcome.status, task.outcome.reason)
    return None


class _Queue:
    """The tasks whose inputs have all ended, earliest first."""

    def __init__(self, tasks: list[Task]) -> None:
        self._tasks = tasks
        self._followers: dict[Task, list[int]] = defaultdict(list)
        self._waits: Counter[int] = Counter()
        for position, task in enumerate(tasks):
            for source in task.sources():
                if source.outcome is None:
                    self._followers[source].append(position)
                    self._waits[position] += 1
        self._ready = [position for position in range(len(tasks)) if not self._waits[position]]

    def __bool__(self) -> bool:
        return bool(self._ready)

    def pop(self) -> Task:
        return self._tasks[heapq.heappop(self._ready)]

    def release(self, task: Task) -> None:
        for position in self._followers.pop(task, ()):
            self._waits[position] -= 1
            if not self._waits[position]:
                heapq.heappush(self._ready, position)
