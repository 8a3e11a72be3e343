"""A note inside each plot, by which a later run tells its own from a user's pictures in the same folder."""

import zlib
from pathlib import Path

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_BYTES = 33


def stamped(name: str, png: bytes) -> bytes:
    if not png.startswith(_SIGNATURE):
        return png
    return png[:_HEADER_BYTES] + _chunk(name) + png[_HEADER_BYTES:]


def is_stamped(path: Path) -> bool:
    """The note holds the file's name, so a copy under another one is the user's."""
    try:
        return path.read_bytes().startswith(_chunk(path.name), _HEADER_BYTES)
    except OSError:
        return False


def _chunk(name: str) -> bytes:
    text = b"Software\0bench, as " + ascii(name).encode()
    return len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)
