"""A page as data, so that any format can render it. All text in it is plain text."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from bench.core.report.series import Change, Series


class Estimate(str):
    """The text of a table's cell, which keeps what it shows so that the site can say how that was made.

    Adding text to it keeps the link; an f-string drops it.
    """

    series: "Series"
    against: "tuple[Series, Change] | None" = None

    @classmethod
    def of(cls, text: str, series: "Series", against: "tuple[Series, Change] | None" = None) -> Self:
        made = cls(text)
        made.series, made.against = series, against
        return made

    def __add__(self, more: str) -> Self:
        return self.of(f"{self}{more}", self.series, self.against)


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Bullets:
    """Each item is a lead, shown in bold, and the rest."""

    items: list[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns name the row, and the others hold numbers. A `footer` row is never sorted."""

    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    footer: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Command:
    """One line for a POSIX shell."""

    text: str


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes = field(repr=False)


@dataclass(frozen=True)
class Fold:
    """Blocks that a reader opens when wanted."""

    title: str
    blocks: "list[Block]"


Block = Heading | Paragraph | Bullets | Table | Command | Picture | Fold


def one_line(text: str) -> str:
    """Without line breaks, and without the control characters that a terminal or a typesetter would obey."""
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in " ".join(text.split()))


def file_name(title: str, taken: Container[str], pattern: str = "{}") -> str:
    """A name made from the title that is safe in a path and an address, and is not taken."""
    stem = re.sub(r"[^\w.]+", "-", title.lower())[:80].strip("-.") or "untitled"
    return next(name for n in count(1) if (name := pattern.format(f"{stem}{f'-{n}' * (n > 1)}")) not in taken)
