"""Seeded damage to valid inputs. BENCH_FUZZ=50 makes fifty times as many of each."""

import copy
import io
import os
import random
import re
import traceback
import zipfile

from bench import UsageError

_TOKENS = [
    *(b"", b" ", b"\n", b"\r", b"\t", b"\0", b",", b";", b'"', b"'", b"\\", b"=", b".", b"-", b"*", b"(", b")", b"["),
    *(b"]", b"{", b"<", b"&", b"0", b"-1", b"0.5", b"1e999", b"nan", b"true", b"9" * 20, b"9" * 5000, b"\xff"),
    *(text.encode() for text in ("é", "²", "٣", "\ufeff", "\u2028")),
]
_VALUES = [None, True, 0, -1, 2, 2**62, 10**400, 0.5, float("nan"), float("inf"), "", "x", "\0", "a(b=1)", [], {}]


def rounds(count):
    """A generator of random numbers for each round."""
    return map(random.Random, range(count * int(os.environ.get("BENCH_FUZZ", "1"))))


def garbled(content, rng):
    """With up to three bytes, words or lines changed."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        pieces = re.findall(rng.choice([rb"(?s).", rb"(?s)[\w.]+|.", rb"(?s)[\w.]+|.", rb"[^\n]*\n?"]), content) or [
            b""
        ]
        at, token, other = rng.randrange(len(pieces)), rng.choice(_TOKENS), rng.choice(pieces)
        if rng.random() < 0.1:
            del pieces[at:]
        else:
            pieces[at] = rng.choice([token, token, pieces[at] + token, other, pieces[at] * 2, rng.randbytes(1), b""])
        content = b"".join(pieces)
    return content


def garbled_inside(archive, rng):
    """A sound zip archive, one of whose members is not."""
    written = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(written, "w") as new:
        victim = rng.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, garbled(old.read(name), rng) if name == victim else old.read(name))
    return written.getvalue()


def reshaped(document, rng):
    """Nested lists and tables, with one entry removed, or replaced by something of another kind."""
    document = copy.deepcopy(document)
    container, key = rng.choice(entries := list(_entries(document)))
    other, other_key = rng.choice(entries)
    odd = rng.choice([*_VALUES, *[copy.deepcopy(other[other_key])] * 4])
    if rng.random() < 0.15:
        del container[key]
    else:
        container[key] = rng.choice([odd, odd, odd, [odd], {"x": odd}])
    return document


def _entries(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _entries(container[key])


def assert_read_or_refused(count, attempt):
    """`attempt(rng)` may return or raise `UsageError`, and each must happen, or the damage is badly chosen."""
    ends, crashes = set(), {}
    for number, rng in enumerate(rounds(count)):
        try:
            attempt(rng)
            ends.add("read")
        except UsageError:
            ends.add("refused")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = [one for one in frames if f"{os.sep}bench{os.sep}" in one.filename][-1:] or frames[-1:]
            place = f"{frame[0].filename}:{frame[0].lineno}: {type(error).__name__}"
            crashes.setdefault(place, f"{place}: {str(error)[:150]} (round {number})")
    assert not crashes, "\n".join(crashes.values())
    assert ends == {"read", "refused"}
