"""A page as GitHub's Markdown."""

import html
import re
from functools import cache
from itertools import count

from tabulate import tabulate

from bench.core.report.blocks import Block, Bullets, Fold, Heading, Paragraph, Picture, Table

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+]|^-(?![\d.])")


def render(page: list[Block]) -> dict[str, bytes]:
    """README.md and the pictures that it shows."""
    files: dict[str, bytes] = {}
    text = _blocks(page, files) + "\n"
    return files | {"README.md": text.encode(errors="replace")}


@cache
def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def _blocks(blocks: list[Block], files: dict[str, bytes]) -> str:
    return "\n\n".join(_block(block, files) for block in blocks)


def _block(block: Block, files: dict[str, bytes]) -> str:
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
        case Picture(name, caption, png):
            stem = "plots/" + (re.sub(r"[^\w.]+", "-", name.lower())[:80].strip("-.") or "plot")
            path = next(path for n in count(1) if (path := f"{stem}{f'-{n}' * (n > 1)}.png") not in files)
            files[path] = png
            return f"![{escape(caption)}]({path})"
        case Fold(title, inner):
            summary = html.escape(" ".join(title.split()))
            return f"<details><summary>{summary}</summary>\n\n{_blocks(inner, files)}\n\n</details>"
