"""Data sets and weights: found under BENCH_DATA, or downloaded once and checked."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from bench.core.errors import Unavailable, UsageError
from bench.core.store import cache_folder


@dataclass(frozen=True)
class DataFile:
    """A public file at `path` below BENCH_DATA.

    `sha256` is that of the file at `url`. `copies` lists the checksums of other files with the same
    content, such as a re-compressed one. A file without `url` must be supplied; `hint` says how.
    An empty `sha256` is for a file that is never unpickled and whose reader checks the content itself.
    """

    path: str
    sha256: str
    url: str = ""
    copies: tuple[str, ...] = ()
    hint: str = ""

    def fetch(self) -> Path:
        """The verified file. Raises `Unavailable` where it cannot be had."""
        if (folder := os.environ.get("BENCH_DATA")) and (supplied := Path(folder) / self.path).is_file():
            if self.sha256 and checksum(supplied) not in (self.sha256, *self.copies):
                raise UsageError(
                    f"{supplied} is not the published file: its SHA-256 should be {self.sha256}. "
                    "Replace it, or remove it to have it downloaded."
                )
            return supplied
        kept = cache_folder() / "data" / self.path
        if not (kept.is_file() and self.sha256 in ("", checksum(kept))):
            self._download(kept)
        return kept

    def _download(self, destination: Path) -> None:
        missing = f"{self.path} is not under BENCH_DATA"
        if not self.url:
            raise Unavailable(f"{missing}; {self.hint or 'put it there'}")
        if os.environ.get("BENCH_OFFLINE", "0") not in ("", "0"):
            raise Unavailable(f"{missing}; put it there, or unset BENCH_OFFLINE to download {self.url}")
        import pooch

        pooch.get_logger().setLevel("WARNING")
        try:
            pooch.retrieve(self.url, self.sha256 or None, destination.name, destination.parent, progressbar=True)
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if "hash of downloaded" in str(error) else type(error).__name__
            raise Unavailable(f"{missing} and its download failed ({cause}); get it from {self.url}") from error


def checksum(path: Path) -> str:
    """SHA-256 of a file, or of the names and contents of a folder's visible files."""
    if path.is_dir():
        names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
        visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
        return hashlib.sha256(repr([(name.as_posix(), checksum(path / name)) for name in visible]).encode()).hexdigest()
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
