"""A user's own images or video."""

import csv
import math
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np

from bench.core.errors import UsageError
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
    opinions: dict[str, float] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file, restval="")
        try:
            if not {name_column, opinion_column} <= set(reader.fieldnames or ()):
                raise ValueError(
                    f"it needs the columns {name_column!r} and {opinion_column!r}; "
                    "name others with the parameters name_column and opinion_column"
                )
            for row in reader:
                name = row[name_column]
                if name not in images or name in opinions:
                    raise ValueError(f"{name!r} is {'listed twice' if name in opinions else 'not in the folder'}")
                opinions[name] = float(row[opinion_column])
                if not math.isfinite(opinions[name]):
                    raise ValueError(f"the opinion score is {opinions[name]}")
        except (ValueError, csv.Error) as error:
            raise UsageError(f"{path}, line {reader.line_num}: {error}") from error
    return opinions
