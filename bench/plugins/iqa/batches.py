"""Images in groups whose size depends on the data and a stated allowance, never on free memory."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import TypeVar

from bench.plugins.iqa.contracts import Image

Item = TypeVar("Item")
BATCH_PIXELS = 32 * 256 * 256


def batches(items: Iterable[Item], image_of: Callable[[Item], Image], pixels: int) -> Iterator[list[Item]]:
    """Runs of images of one size, with at most `pixels` in all; a larger image goes alone."""
    for (height, width), run in groupby(items, lambda item: image_of(item).shape[:2]):
        while batch := list(islice(run, max(1, pixels // (height * width)))):
            yield batch
