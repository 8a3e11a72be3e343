"""The boards of several runs for a CI job's summary, which shows no pictures and has a limit of size."""

from collections.abc import Iterator
from pathlib import Path

from bench.core.errors import UsageError
from bench.core.report import markdown
from bench.core.report.blocks import Block, Fold, Heading, Paragraph, Picture

MAX_BYTES = 1_000_000
"""GitHub drops the whole summary of a step that writes over 1 MiB."""
_CUT = Paragraph("The rest does not fit into a job summary. The site has all tables.", warning=True)


def append_summary(path: Path, pages: list[list[Block]]) -> None:
    try:
        with path.open("ab") as file:
            room = MAX_BYTES - file.tell()
            texts = [markdown.text(list(_shown(page, folds=True))).encode() + b"\n" for page in pages]
            if sum(map(len, texts)) > room:
                texts = [_fitted(page, room // len(pages)) for page in pages]
            file.writelines(texts)
    except OSError as error:
        raise UsageError(f"cannot write to {path}: {error.strerror}") from error


def _shown(page: list[Block], folds: bool) -> Iterator[Block]:
    """A heading over nothing but a picture would stand empty."""
    for block in page:
        if isinstance(block, Picture):
            yield Paragraph(f"(Plot on the site: {block.caption})")
        elif isinstance(block, Fold):
            yield from [Fold(block.title, list(_shown(block.blocks, folds)))] * folds
        else:
            yield block


def _fitted(page: list[Block], room: int) -> bytes:
    """Whole blocks from the top, without the folded ones."""
    ending = markdown.text([_CUT]).encode() + b"\n"
    kept = []
    for block in _shown(page, folds=False):
        part = markdown.text([block]).encode() + b"\n"
        room -= len(part)
        if room < len(ending) and not (isinstance(block, Heading) and block.level == 1):
            break
        kept.append(part)
    return b"".join([*kept, ending])
