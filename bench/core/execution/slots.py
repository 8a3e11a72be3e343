"""Worker processes that can be killed one at a time."""

import os
import re
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bench.core.domain import Setting
from bench.core.execution import worker
from bench.core.task import Outcome, Status
from bench.core.values import coerce

if TYPE_CHECKING:
    import loky

IMPORT_SECONDS = 300.0
_COUNT = Setting(1, (1, 1024))
_DEVICE = Setting("cpu", choices=("cpu", "cuda"))
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Capacity:
    jobs: int
    threads: int
    device: str

    @classmethod
    def choose(cls, jobs: int | None, device: str) -> "Capacity":
        """One thread a task unless OMP_NUM_THREADS says otherwise, and by default a worker for each core.

        A card gets one worker by default, since a task sizes its batches to the whole card.
        """
        device = coerce("device", device, _DEVICE)
        threads = coerce("OMP_NUM_THREADS", os.environ.get("OMP_NUM_THREADS") or 1, _COUNT)
        if jobs is None:
            import loky

            jobs = max(1, loky.cpu_count() // threads) if device == "cpu" else 1
        return cls(coerce("jobs", jobs, _COUNT), threads, device)


class Slot:
    """An executor of one worker. A pool would lose every running task when one worker dies."""

    def __init__(self, threads: int, checksums: Mapping[str, str]) -> None:
        self.future: Future[Any] = Future()
        self.deadline = 0.0
        self._threads = threads
        self._checksums = checksums
        self._executor: loky.ProcessPoolExecutor | None = None
        self._imported: set[str] = set()
        self._importing = False
        self._order: worker.Order
        self._timeout = 0.0

    def begin(self, order: worker.Order, timeout: float) -> None:
        self._order, self._timeout = order, timeout
        targets = [order.run, *(call.target for call in order.job.calls.values())]
        modules = sorted({target.partition(":")[0] for target in targets} - self._imported)
        self._importing = bool(modules)
        if modules:
            self._imported.update(modules)
            self._submit(IMPORT_SECONDS, worker.preload, modules, dict(self._checksums))
        else:
            self._submit(timeout, worker.perform, order, self._threads)

    def poll(self) -> Outcome | None:
        """The task's outcome, or None while it runs."""
        from loky import BrokenProcessPool

        label = self._order.label
        if not self.future.done():
            if time.monotonic() < self.deadline:
                return None
            self.stop()
            if self._importing:
                return Outcome(Status.TIMEOUT, f"{label}: its import took over {IMPORT_SECONDS:g} s")
            return Outcome(Status.TIMEOUT, f"{label}: stopped after {self._timeout:g} s", seconds=self._timeout)
        try:
            outcome: Outcome = self.future.result()
        except BrokenProcessPool as error:
            self.stop()
            code = re.search(r"\{(\w+\(-?\d+\))\}", str(error))
            return Outcome(Status.FAILED, f"{label}: its worker died with {code[1] if code else 'no exit code'}")
        if self._importing:
            self.begin(self._order, self._timeout)
            return None
        return outcome

    def stop(self) -> None:
        """Kill the worker and whatever it started. The next task gets a new one."""
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None
        self._imported.clear()

    def _submit(self, seconds: float, *call: Any) -> None:
        if self._executor is None:
            import loky

            environment = dict.fromkeys(_THREAD_VARIABLES, str(self._threads)) | {
                "PYTHONHASHSEED": "0",
                # Without it, products on a card may differ from run to run.
                "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
                # By default loky replaces a worker that has grown by 300 MB, which one model does.
                "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
            }
            self._executor = loky.ProcessPoolExecutor(
                1, initializer=worker.start, initargs=(os.getpid(),), env=environment
            )
        self.future = self._executor.submit(*call)
        self.deadline = time.monotonic() + seconds
