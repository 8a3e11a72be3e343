"""A page as data, so that any format can render it. All text in it is plain text."""

from dataclasses import dataclass, field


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
    """The first `labels` columns name the row, and the others hold numbers."""

    header: list[str]
    rows: list[list[str]]
    labels: int = 1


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


Block = Heading | Paragraph | Bullets | Table | Picture | Fold
