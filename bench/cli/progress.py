"""What a run prints: a bar with the time left, each failure as it happens, and a summary."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Self

import click
import rich.console
import rich.progress

from bench.cli.debug import debug_command
from bench.core.cache.preview import Preview
from bench.core.hooks import hookimpl
from bench.core.report.page import problems
from bench.core.runner import Finished
from bench.core.task import Outcome, Status, Task

_REFRESH_SECONDS = 0.2
_LOG_SECONDS = 30.0
_CAUSES = 20
_DEBUG_COMMANDS = 3


class TimeLeft:
    """Stages differ a thousandfold in cost, so each is estimated from its own finished tasks."""

    def __init__(self, tasks: list[Task], jobs: int) -> None:
        self._jobs = jobs
        self._left = Counter(task.run for task in tasks)
        self._done: Counter[str] = Counter()
        self._spent: dict[str, float] = dict.fromkeys(self._left, 0.0)

    def add(self, task: Task, seconds: float) -> None:
        self._left[task.run] -= 1
        self._done[task.run] += 1
        self._spent[task.run] += seconds

    def __str__(self) -> str:
        seconds = sum(self._left[run] * self._spent[run] / done for run, done in self._done.items()) / self._jobs
        known = len(self._done) == len(self._left)
        return f"{'about' if known else 'at least'} {timedelta(seconds=round(seconds))} left"


class Progress:
    """Where there is no terminal, as in CI, it prints a line now and then in place of the bar."""

    def __init__(self) -> None:
        self._console = rich.console.Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._row = self._bar.add_task("planning", total=None)
        self._announced: set[str] = set()
        self._done = 0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @hookimpl
    def bench_run_started(self, tasks: list[Task], jobs: int, blocked: list[Outcome]) -> None:
        for outcome in blocked if tasks else ():
            self._announce(outcome)
        self._done = 0
        self._left, self._total, self._shown = TimeLeft(tasks, jobs), len(tasks), time.monotonic()
        self._bar.update(self._row, total=len(tasks), completed=0, description=f"{len(tasks):,} tasks")

    @hookimpl
    def bench_task_finished(self, task: Task) -> None:
        assert task.outcome
        self._done += 1
        self._left.add(task, task.outcome.seconds)
        self._announce(task.outcome)
        if time.monotonic() - self._shown > (_LOG_SECONDS if self._bar.disable else _REFRESH_SECONDS):
            self._shown = time.monotonic()
            state = f"{self._done:,} of {self._total:,} tasks, {self._left}"
            self._bar.update(self._row, completed=self._done, description=state)
            if self._bar.disable:
                self._console.print(state)

    def _announce(self, outcome: Outcome) -> None:
        if outcome.status not in (Status.OK, Status.NOT_APPLICABLE) and outcome.reason not in self._announced:
            self._announced.add(outcome.reason)
            self._console.print(f"{outcome.status}: {outcome.reason}", style="red")


def show_preview(preview: Preview) -> None:
    for stage, counts in preview.stages.items():
        click.echo(f"{stage}: " + ", ".join(f"{count:,} {state}" for state, count in counts.items()))
    for title, counts in (("Tasks to compute, by cause", preview.causes), ("Cells that cannot run", preview.blocked)):
        if counts:
            click.echo(f"\n{title}:")
            for cause, count in counts.most_common(_CAUSES):
                click.echo(f"{count:>9,}  {cause}")
            if rest := counts.most_common()[_CAUSES:]:
                click.echo(f"{sum(count for _, count in rest):>9,}  for {len(rest):,} other causes")


def summarise(finished: Finished) -> None:
    results, run = finished.results, finished.results.run
    statuses = Counter(record.status for record in results.records)
    for status, reason, count in _gathered(problems(results)):
        if status is not Status.NOT_APPLICABLE or Status.OK not in statuses:
            click.secho(f"{status.upper()} ({count:,} rows): {reason}", fg="red", err=True)
    if results.tracebacks:
        click.echo(f"Tracebacks are in {finished.folder / 'artifacts' / 'failures.txt'}", err=True)
    if failed := {row.reason: row for row in results.records[::-1] if row.status is Status.FAILED}:
        click.echo("To repeat a failure in one process, with its whole traceback and a debugger:", err=True)
        for row in list(failed.values())[:_DEBUG_COMMANDS]:
            click.echo(f"  {debug_command(results, row)}", err=True)
    if run["departures"]:
        click.echo(f"This is not the suite's standard run: {'; '.join(run['departures'])}.")
    click.echo(
        f"{run['cells']['computed']:,} cells computed and {run['cells']['reused']:,} reused in "
        f"{run['cost']['seconds']} s; rows: {', '.join(f'{count:,} {status}' for status, count in statuses.items())}."
    )
    click.echo(f"Wrote {finished.folder / 'README.md'}")


def _gathered(found: list[tuple[Status, str, int]]) -> Iterator[tuple[Status, str, int]]:
    """One line for all the plugins that lack the same thing, such as an extra."""
    groups: dict[tuple[Status, str], list[tuple[str, int]]] = {}
    for status, reason, count in found:
        shared = reason.partition(": ")[2] if status is Status.UNAVAILABLE else reason
        groups.setdefault((status, shared or reason), []).append((reason, count))
    for (status, _), reasons in groups.items():
        first = reasons[0][0].replace(": ", f", and {len(reasons) - 1} more: ", 1) if reasons[1:] else reasons[0][0]
        yield status, first, sum(count for _, count in reasons)
