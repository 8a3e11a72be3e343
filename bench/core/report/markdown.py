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
                list(map(escape, header)),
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
