"""The site's folder. It lists the files that were written there, and no other file is ever replaced or removed."""

import json
from collections.abc import Iterable
from pathlib import Path

from bench.core.errors import UsageError
from bench.core.report.folder import check_writable, replace_files

NAME = "site"
_LIST = "bench-site.json"
_FORMAT = 1


def is_site(folder: Path) -> bool:
    return (folder / _LIST).is_file()


def check_site(folder: Path, files: dict[str, bytes], boards: Iterable[Path]) -> None:
    check_writable(folder)
    if any(board.resolve().is_relative_to(folder.resolve()) for board in boards):
        raise UsageError(f"the site cannot go into {folder}, which holds the boards; choose another folder with --site")
    ours = set(written(folder))
    if theirs := [folder / name for name in files if (folder / name).exists() and folder / name not in ours]:
        raise UsageError(f"{theirs[-1]} is not from a site and would be replaced; choose another folder with --site")


def write_site(folder: Path, files: dict[str, bytes]) -> None:
    listing = json.dumps({"format": _FORMAT, "files": list(files)}, indent=1) + "\n"
    replace_files(folder, {_LIST: listing.encode()} | files, lambda: written(folder))


def written(folder: Path) -> list[Path]:
    """The files of the site in that folder, in the order of their writing."""
    if not is_site(folder):
        return []
    try:
        names = [_LIST, *json.loads((folder / _LIST).read_bytes())["files"]]
        present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
        return [folder / name for name in dict.fromkeys(names) if name in present]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{folder / _LIST} is not as bench wrote it; delete {folder}") from error
