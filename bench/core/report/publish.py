"""Writes a run's folder."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pluggy

from bench.core.domain import Domain
from bench.core.errors import UsageError
from bench.core.planning.request import LOCAL_BOARDS
from bench.core.report import markdown
from bench.core.report.blocks import Block
from bench.core.report.folder import check_writable, replace_files
from bench.core.report.page import compose
from bench.core.report.stamp import is_stamped, stamped
from bench.core.results import Results
from bench.core.site import folder as site

_RESULT_FILES = ("run.json", "artifacts/*.jsonl", "artifacts/failures.txt", "results.csv")
_PLOTS = "plots/*.png"
_PAGE_FILES = (_PLOTS, "README.md")


def check_destination(folder: Path) -> None:
    """Refuse a folder where writing would replace files that no run wrote."""
    check_writable(folder)
    if (theirs := _existing(folder, *_PAGE_FILES[::-1], *_RESULT_FILES)) and not _run_in(folder):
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
    files |= {name: stamped(Path(name).name, content) for name, content in files.items() if Path(name).match(_PLOTS)}
    return files | {"README.md": files.pop("README.md")}


def write_run(folder: Path, files: dict[str, bytes]) -> None:
    """A site inside the folder goes too, since it shows the numbers that are being replaced."""
    replace_files(folder, files, lambda: [*_own_results(folder), *_own_page(folder), *site.written(folder / site.NAME)])
    if LOCAL_BOARDS in folder.parents:
        (LOCAL_BOARDS / ".gitignore").write_text("*\n")


def write_page(folder: Path, files: dict[str, bytes]) -> None:
    replace_files(folder, files, lambda: _own_page(folder))


def _own_results(folder: Path) -> list[Path]:
    measures = _run_in(folder).get("measures")
    names = measures if isinstance(measures, dict) else {}
    files = _existing(folder, *_RESULT_FILES)
    return [path for path in files if path.suffix != ".jsonl" or unquote(path.stem) in names]


def _own_page(folder: Path) -> list[Path]:
    return [path for path in _existing(folder, *_PAGE_FILES) if path.suffix != ".png" or is_stamped(path)]


def _run_in(folder: Path) -> dict[str, Any]:
    """Empty unless the folder has a run.json that a run wrote."""
    try:
        run = json.loads((folder / "run.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return run if isinstance(run, dict) and {"format", "suite"} <= run.keys() else {}


def _existing(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]
