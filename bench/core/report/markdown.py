"""A page as GitHub's Markdown."""

import html
import re
from collections import Counter
from functools import cache

from tabulate import tabulate

from bench.core.report.blocks import (
    Block,
    Bullets,
    Command,
    Fold,
    Heading,
    Paragraph,
    Picture,
    Table,
    file_name,
    one_line,
)

PLOT_PATH = "plots/{}.png"
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+]|^-(?![\d.])|#$")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_PAGE_CHARACTERS = 100
_WIDEST_HELD = 30
_LETTER_WIDTH = 0.8
_SECTIONS_WITHOUT_CONTENTS = 4


def render(page: list[Block]) -> dict[str, bytes]:
    """README.md and the pictures that it shows."""
    files: dict[str, bytes] = {}
    parts = [_block(block, files) for block in page]
    sections = [at for at, block in enumerate(page) if isinstance(block, Heading) and block.level == 2]
    if len(sections) > _SECTIONS_WITHOUT_CONTENTS:
        parts.insert(sections[0], _contents(page))
    return files | {"README.md": ("\n\n".join(parts) + "\n").encode()}


def text(page: list[Block]) -> str:
    """A page that has no pictures."""
    return "\n\n".join(_block(block, {}) for block in page) + "\n"


@cache
def escape(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False)))


def _contents(page: list[Block]) -> str:
    """Links to the anchors that GitHub gives to headings."""
    uses: Counter[str] = Counter()
    links = []
    for heading in (block for block in page if isinstance(block, Heading)):
        slug = re.sub(r"[^\w -]", "", one_line(heading.text).lower()).replace(" ", "-")
        links += [f"[{escape(heading.text)}](#{slug}{f'-{uses[slug]}' * (uses[slug] > 0)})"] * (heading.level == 2)
        uses[slug] += 1
    return "**Contents:** " + " ·\n".join(links)


def _header(table: Table) -> list[str]:
    """GitHub squeezes a table that is wider than the page, and breaks its numbers over several lines.

    It allows no styles, so blanks that cannot break hold such a table's columns open, and it scrolls instead.
    """
    names = list(map(escape, table.header))
    widths = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    if sum(max(pair) + 3 for pair in zip(widths, map(len, names), strict=False)) > _PAGE_CHARACTERS:
        for at, width in enumerate(widths):
            is_label = at < table.labels
            joints = " " if is_label else " (?=[↑↓])"
            word, space, rest = re.sub(joints, "\N{NO-BREAK SPACE}", names[at]).partition(" ")
            # A blank is as wide as a digit, and a letter is narrower.
            blanks = "\N{FIGURE SPACE}" * round(min(width, _WIDEST_HELD) - _LETTER_WIDTH * len(word) - 1)
            names[at] = word + blanks if is_label else blanks + word + space + rest
    return names


def _block(block: Block, files: dict[str, bytes]) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text, warning):
            return f"> [!WARNING]\n> {escape(text)}" if warning else escape(text)
        case Bullets(items):
            return "\n".join(f"- **{escape(lead)}** {escape(rest)}" for lead, rest in items)
        case Table(header, rows, labels, footer):
            return tabulate(
                [list(map(escape, row)) for row in [*rows, footer] if row],
                _header(block),
                tablefmt="pipe",
                disable_numparse=True,
                colalign=["left"] * labels + ["right"] * (len(header) - labels) if rows else None,
            )
        case Command(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}sh\n{text.encode(errors='replace').decode()}\n{fence}"
        case Picture(name, caption, png):
            path = file_name(name, files, PLOT_PATH)
            files[path] = png
            return f"![{escape(caption)}]({path})"
        case Fold(title, inner):
            content = "\n\n".join(_block(one, files) for one in inner)
            return f"<details><summary>{html.escape(one_line(title))}</summary>\n\n{content}\n\n</details>"
