"""The commands, for notebooks and scripts."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.core.authoring.check import Finding, check_plugins
from bench.core.authoring.naming import plugins_named
from bench.core.discovery.functions import import_path_restored
from bench.core.discovery.handover import with_references
from bench.core.discovery.registry import Registry
from bench.core.errors import ContractError, Unavailable
from bench.core.report.page import problems
from bench.core.runner import Request, run_suite
from bench.core.task import Status

if TYPE_CHECKING:
    import pandas as pd

    from bench.core.diff.compare import Diff
    from bench.core.reporter import Published


def run(
    suite: str | Path,
    *,
    size: str = "default",
    only: Mapping[str, object] | None = None,
    set: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    out: str | Path | None = None,
    fresh: bool = False,
    device: str = "cpu",
    shard: str | None = None,
    scheduler: str | None = None,
) -> "pd.DataFrame":
    """Run a suite and write its folder as `bench run` does, and return results.csv as a DataFrame.

    A value in `only` may be a function or, for graphs, a data set in memory. A mapping gives them names.
    Cells that failed or are unavailable keep their rows, and each reason gives a warning.
    `table.attrs["out"]` is the folder. A wrong call raises `UsageError`.
    """
    folder = None if out is None else Path(out)
    request = Request(str(suite), size, only or {}, set or {}, seeds, jobs, timeout, folder, fresh=fresh, device=device)
    with import_path_restored():
        finished = run_suite(replace(request, shard=shard, scheduler=scheduler))
    for status, reason, count in problems(finished.results):
        if status is not Status.NOT_APPLICABLE:
            warnings.warn(f"{count} rows {status}: {reason}", stacklevel=2)
    table = finished.results.frame()
    table.attrs["out"] = str(finished.folder)
    return table


def check(
    plugin: str | Callable[..., Any],
    *,
    domain: str | None = None,
    kind: str | None = None,
    set: Mapping[str, Any] | None = None,
    timeout: float | None = None,
) -> list[Finding]:
    """Hold a plugin against its contract as `bench check` does, for instance in its own tests.

    A function needs `domain` and `kind`. Raises `ContractError`, which says what to change, if the plugin
    fails, and `Unavailable` if it could not be checked.
    """
    registry = Registry()
    with import_path_restored():
        plugins = plugins_named(registry, str(with_references(plugin)), domain, kind)
        findings = list(check_plugins(plugins, registry, set or {}, timeout))
    if others := [finding for finding in findings if finding.status is not Status.OK]:
        failed = any(finding.status is Status.FAILED for finding in others)
        raise (ContractError if failed else Unavailable)("\n\n".join(map(str, others)))
    return findings


def report(
    *folders: str | Path,
    out: str | Path | None = None,
    site: str | Path | None = None,
    summary: str | Path | None = None,
    strict: bool = False,
) -> "Published":
    """Merge shards and write boards and site as `bench report` does. A run that lacks cells gives a warning."""
    from bench.core import reporter

    boards, pages, tables = (None if path is None else Path(path) for path in (out, site, summary))
    published = reporter.report(list(map(Path, folders)), boards, pages, tables, strict)
    for flaw in published.flaws:
        warnings.warn(flaw, stacklevel=2)
    return published


def diff(old: str | Path, new: str | Path, *, tolerance: float | None = None, shared: bool = False) -> "Diff":
    """Compare two runs, or two folders of runs, as `bench diff` does. See `.regressed` and `.frame()`."""
    from bench.core.diff import compare

    return compare.diff(Path(old), Path(new), tolerance, shared)
