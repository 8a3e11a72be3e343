"""Writes a run's folder."""

import json
from pathlib import Path

import pluggy

from bench.core.domain import Domain
from bench.core.errors import UsageError
from bench.core.planning.request import LOCAL_BOARDS
from bench.core.report import markdown
from bench.core.report.blocks import Block
from bench.core.report.folder import check_writable, replace_files
from bench.core.report.page import compose
from bench.core.results import Results
from bench.core.site import folder as site

_RESULT_FILES = ("run.json", "artifacts/*.jsonl", "artifacts/failures.txt", "results.csv")
_PAGE_FILES = ("plots/*.png", "README.md")


def check_destination(folder: Path) -> None:
    """Refuse a folder where writing would replace files that no run wrote."""
    check_writable(folder)
    if (theirs := _existing(folder, *_PAGE_FILES[::-1], *_RESULT_FILES)) and not _holds_run(folder):
        raise UsageError(f"{theirs[0]} is not from a run and would be replaced; choose another folder with --out")


def publish(results: Results, folder: Path, domain: Domain, hooks: pluggy.HookRelay) -> None:
    """If a board cannot be drawn, the numbers are kept, without an outdated page."""
    try:
        drawn = page_files(results, compose(results, domain), hooks)
    except Exception:
        write_run(folder, results.files())
        raise
    write_run(folder, results.files() | drawn)


def page_files(results: Results, page: list[Block], hooks: pluggy.HookRelay) -> dict[str, bytes]:
    files = markdown.render(page)
    for further in hooks.bench_report(results=results, page=page):
        files |= further
    return files | {"README.md": files.pop("README.md")}


def write_run(folder: Path, files: dict[str, bytes]) -> None:
    """A site inside the folder goes too, since it shows the numbers that are being replaced."""
    replace_files(
        folder, files, lambda: [*_existing(folder, *_RESULT_FILES, *_PAGE_FILES), *site.written(folder / site.NAME)]
    )
    if LOCAL_BOARDS in folder.parents:
        (LOCAL_BOARDS / ".gitignore").write_text("*\n")


def write_page(folder: Path, files: dict[str, bytes]) -> None:
    replace_files(folder, files, lambda: _existing(folder, *_PAGE_FILES))


def _holds_run(folder: Path) -> bool:
    try:
        return {"format", "suite"} <= set(json.loads((folder / "run.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _existing(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]
