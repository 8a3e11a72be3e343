"""What a run computes on. The core knows a device by name only; the domain says how to find it."""

import pkgutil
import uuid

from bench.core.domain import Domain
from bench.core.errors import UsageError
from bench.core.execution.execute import Executor
from bench.core.execution.slots import IMPORT_SECONDS
from bench.core.job import Job
from bench.core.store import Store
from bench.core.task import Status, Task


def find_card(device: str, domain_name: str, domain: Domain, executor: Executor, store: Store) -> str:
    """The name of the card that a worker sees, or nothing for the CPU."""
    if device == "cpu":
        return ""
    if device not in domain.devices:
        raise UsageError(f"the domain {domain_name!r} cannot compute on {device}; use --device cpu")
    # Never reused, since the next run may see another card.
    task = Task(uuid.uuid4().hex, f"{__name__}:ask", domain.devices[device], {"probe": domain.devices[device]})
    executor.run([task], IMPORT_SECONDS)
    assert task.outcome
    if task.outcome.status is not Status.OK:
        raise UsageError(f"no {device} device can be used ({task.outcome.reason}); use --device cpu")
    return str(store[task.key])


def ask(job: Job) -> str:
    return str(pkgutil.resolve_name(job["probe"])())
