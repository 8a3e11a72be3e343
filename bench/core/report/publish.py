"""Writes a run's folder."""

import json
from pathlib import Path

import pluggy

from bench.core.discovery.registry import Registry
from bench.core.domain import Domain
from bench.core.errors import UsageError
from bench.core.hooks import hook_relay
from bench.core.report import markdown
from bench.core.report.page import compose
from bench.core.results import Results, read_results
from bench.core.store import write_atomically

_PAGE_FILES = ("README.md", "plots/*.png")
_RESULT_FILES = ("results.csv", "artifacts/*.jsonl", "artifacts/failures.txt")


def check_destination(folder: Path) -> None:
    """Refuse a folder where writing would replace files that no run wrote."""
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise UsageError(f"cannot write to {folder}: {blocker} is a file")
    if (theirs := _existing(folder, *_PAGE_FILES, *_RESULT_FILES, "run.json")) and not _holds_run(folder):
        raise UsageError(f"{theirs[0]} is not from a run and would be replaced; choose another folder with --out")


def publish(results: Results, folder: Path, domain: Domain, hooks: pluggy.HookRelay) -> None:
    """The numbers go first, so that they are kept, without an outdated page, if a board cannot be drawn."""
    _replace(folder, results.files(), *_PAGE_FILES, *_RESULT_FILES)
    _replace(folder, _page_files(results, domain, hooks))


def report(folder: Path) -> Path:
    """Draw a finished run's boards and plots again, and return the page. No task is rerun."""
    results = read_results(folder)
    registry = Registry()
    try:
        files = _page_files(results, registry.domain(results.run["suite"]["domain"]), hook_relay(registry))
    except (AttributeError, KeyError, TypeError) as error:
        raise UsageError(f"{folder / 'run.json'} is not as bench wrote it ({type(error).__name__}: {error})") from error
    _replace(folder, files, *_PAGE_FILES)
    return folder / "README.md"


def _holds_run(folder: Path) -> bool:
    try:
        return {"format", "suite"} <= set(json.loads((folder / "run.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _page_files(results: Results, domain: Domain, hooks: pluggy.HookRelay) -> dict[str, bytes]:
    page = compose(results, domain)
    files = markdown.render(page)
    for further in hooks.bench_report(results=results, page=page):
        files |= further
    return files


def _replace(folder: Path, files: dict[str, bytes], *patterns: str) -> None:
    """Write `files`, and remove those matching `patterns` that an earlier run left."""
    try:
        for name, content in files.items():
            write_atomically(folder / name, content)
        for stale in set(_existing(folder, *patterns)) - {folder / name for name in files}:
            stale.unlink()
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}; finished tasks are kept") from error


def _existing(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]
