"""A page as GitHub's Markdown."""

import html
import re
from collections.abc import Iterator
from functools import cache

from tabulate import tabulate

from bench.core.report.blocks import Block, Bullets, Fold, Heading, Paragraph, Picture, Table

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+]|^-(?=\s)")


def render(page: list[Block]) -> dict[str, bytes]:
    """README.md and the pictures that it shows."""
    pictures = {_picture_path(picture): picture.png for picture in _pictures(page)}
    return pictures | {"README.md": (_blocks(page) + "\n").encode()}


@cache
def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def _blocks(blocks: list[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text, warning):
            return f"> [!WARNING]\n> {escape(text)}" if warning else escape(text)
        case Bullets(items):
            return "\n".join(f"- **{escape(lead)}** {escape(rest)}" for lead, rest in items)
        case Table(header, rows, labels):
            return tabulate(
                [list(map(escape, row)) for row in rows],
                list(map(escape, header)),
                tablefmt="pipe",
                disable_numparse=True,
                colalign=["left"] * labels + ["right"] * (len(header) - labels) if rows else None,
            )
        case Picture():
            return f"![{escape(block.caption)}]({_picture_path(block)})"
        case Fold(title, inner):
            return (
                f"<details><summary>{html.escape(' '.join(title.split()))}</summary>\n\n{_blocks(inner)}\n\n</details>"
            )


def _pictures(blocks: list[Block]) -> Iterator[Picture]:
    for block in blocks:
        if isinstance(block, Picture):
            yield block
        elif isinstance(block, Fold):
            yield from _pictures(block.blocks)


def _picture_path(picture: Picture) -> str:
    return "plots/" + re.sub(r"[^\w.]+", "-", picture.name.lower()).strip("-.") + ".png"
