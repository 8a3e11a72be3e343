"""Replaces a set of files so that old and new ones never stand side by side, however the writer ends."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from bench.core.errors import UsageError
from bench.core.store import cache_folder, digest

STAGING = ".bench-partial"


def check_writable(folder: Path) -> None:
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise UsageError(f"cannot write to {folder}: {blocker} is a file")


def replace_files(folder: Path, files: Mapping[str, bytes], outdated: Callable[[], Iterable[Path]]) -> None:
    """Both list their files from the one that marks the folder as ours to the one that a reader opens first.

    Everything is written aside before anything is touched, so a full disk leaves the old files whole. Then the old
    ones go, last to first, and the new ones are renamed into place, first to last. A file that is there therefore
    has all that come before it, from the same run.
    """
    staging = folder / STAGING
    try:
        with FileLock(cache_folder() / "locks" / digest(str(folder.resolve()))):
            try:
                for name, content in files.items():
                    (staging / name).parent.mkdir(parents=True, exist_ok=True)
                    (staging / name).write_bytes(content)
                for name in files:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                old = list(outdated())
                for path in reversed(old):
                    path.unlink()
                for name in files:
                    (staging / name).replace(folder / name)
                _remove_emptied(folder, old)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}; finished tasks are kept") from error


def _remove_emptied(folder: Path, removed: list[Path]) -> None:
    for parent in sorted({parent for path in removed for parent in path.parents if folder in parent.parents})[::-1]:
        with suppress(OSError):
            parent.rmdir()
