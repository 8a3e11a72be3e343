"""Errors whose message is written for the user, and shown without a traceback."""

import difflib
from collections.abc import Iterable


class BenchError(Exception):
    """An expected problem."""


class UsageError(BenchError, ValueError):
    """A wrong call or bad input. It ends the run, with exit status 2."""


class Unavailable(BenchError):
    """Data, weights or an extra is missing. The message says how to get it."""


class NotApplicable(BenchError):
    """This combination of methods has no meaning."""


class ContractError(BenchError):
    """A plugin broke its contract. Its own cells fail."""


def withheld(error: BaseException) -> str:
    """What a confidential domain may say of an error."""
    return f"{type(error).__name__} (its text is withheld, since it may quote the data)"


def unknown(what: str, name: str, valid: Iterable[str]) -> UsageError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    names = sorted(valid)
    if not names:
        return UsageError(f"unknown {what} {name!r}; there are none")
    nearest = max(names, key=lambda other: difflib.SequenceMatcher(None, name.lower(), other).ratio())
    return UsageError(f"unknown {what} {name!r}; did you mean {nearest!r}? Valid: {', '.join(names)}")
