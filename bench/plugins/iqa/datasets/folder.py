"""A user's own images or video."""

import unicodedata
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np

from bench.core.errors import UsageError
from bench.core.tables import read_table, words
from bench.plugins.iqa.contracts import Clip, ImageSet
from bench.plugins.iqa.images import list_images
from bench.plugins.iqa.video import is_video, read_frames

OPINIONS = "opinions.csv"
MAX_OPINION_BYTES = 50_000_000
MAX_CLIP_BYTES = 2_000_000_000


def folder(
    path: str = "",
    name_column: str = "image",
    opinion_column: str = "mos",
    clips: Annotated[int, (1, 10_000)] = 10,
    frames: Annotated[int, (1, 10_000)] = 4,
) -> ImageSet:
    """The images in a folder, with its opinions.csv if it has one; one image; or clips from a video file."""
    if not path:
        raise UsageError("give the folder's path in place of its name, as in --only dataset=./pictures")
    place = Path(path)
    if is_video(place):
        return ImageSet(cut_clips(place, clips, frames))
    if not place.is_dir():
        return ImageSet({place.name: place})
    files, others = list_images(place)
    images = {file.relative_to(place).as_posix(): file for file in files}
    table = place / OPINIONS
    opinions = _read_opinions(table, name_column, opinion_column, set(images)) if table in others else {}
    return ImageSet(images, opinions, tuple(file.relative_to(place).as_posix() for file in others if file != table))


def cut_clips(path: Path, clips: int, frames: int) -> dict[str, Clip]:
    """Up to `clips` runs of consecutive frames that do not overlap, spread evenly over the file."""
    sizes = [frame.nbytes for frame in read_frames(path)]
    frames = min(frames, len(sizes))
    clips = min(clips, len(sizes) // frames)
    if clips * frames * sizes[0] > MAX_CLIP_BYTES:
        raise UsageError(f"{path}: {clips} clips of {frames} frames are past the limit of {MAX_CLIP_BYTES:,} bytes")
    stride = len(sizes) // clips
    stream = read_frames(path)
    return {
        f"{path.name} from frame {clip * stride}": np.stack(
            [frame for position, frame in enumerate(islice(stream, stride)) if position < frames]
        )
        for clip in range(clips)
    }


def _read_opinions(path: Path, name_column: str, opinion_column: str, images: set[str]) -> dict[str, float]:
    if path.stat().st_size > MAX_OPINION_BYTES:
        raise UsageError(f"{path}: it is past the limit of {MAX_OPINION_BYTES:,} bytes")
    table = read_table(path, {"image", "mos", *words(name_column), *words(opinion_column)})
    names = table.frame[table.column(name_column, "name_column")].str.replace("\\", "/")
    scores = table.numbers(table.column(opinion_column, "opinion_column"))
    files = {unicodedata.normalize("NFC", name): name for name in images}
    for wrong, cause in ((~names.isin(files), "is not in the folder"), (names.duplicated(), "is listed twice")):
        if wrong.any():
            raise table.error_at(wrong, f"{names[wrong].iloc[0]!r} {cause}")
    if np.isnan(scores).any():
        raise table.error_at(np.isnan(scores), "it has no opinion score")
    return dict(zip(map(files.__getitem__, names), scores.tolist(), strict=True))
