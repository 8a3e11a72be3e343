"""Universal perturbations: laying one over images, and its file."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import safetensors
import safetensors.numpy

from bench.core.errors import UsageError
from bench.plugins.iqa.contracts import Image, Tile

FORMAT = 1
SUFFIX = ".safetensors"
MAX_BYTES = 50_000_000
MAX_LEVELS = 127
_TOP_BIT = np.uint8(128)
_MARK = "bench.iqa.perturbation"


def tiled(tile: Tile, shape: tuple[int, ...]) -> Tile:
    """Repeated from the top left corner to fill that shape."""
    if tile.shape == shape:
        return tile
    height, width = shape[:2]
    tile = tile[:height, :width]
    rows = np.tile(tile, (1, -(-width // tile.shape[1]), 1))[:, :width]
    return np.tile(rows, (-(-height // len(rows)), 1, 1))[:height]


def perturbed(image: Image, tile: Tile) -> Image:
    """`clip(image + tiled(tile))` in 8 bits."""
    return perturber(image)(tile)


def perturber(image: Image) -> Callable[[Tile], Image]:
    """`perturbed` for many tiles on one image."""
    # With the top bit flipped an image is signed, so one saturating addition serves both directions.
    signed = np.bitwise_xor(image, _TOP_BIT, order="C").view(np.int8)

    def perturb(tile: Tile) -> Image:
        total: Image = cv2.add(signed, tiled(tile, signed.shape)).view(np.uint8)
        total ^= _TOP_BIT
        return total

    return perturb


@dataclass(frozen=True)
class Perturbation:
    """A tile, and notes on how it was made."""

    tile: Tile
    notes: dict[str, str] = field(default_factory=dict)

    def applier(self, amplitude: float = 1.0) -> Callable[[Image], Image]:
        """Lays the tile, times `amplitude` and rounded towards zero, over any image."""
        scaled = np.trunc(self.tile * float(amplitude))
        if not np.abs(scaled).max() <= MAX_LEVELS:
            raise UsageError(f"an amplitude of {amplitude:g} takes the perturbation past {MAX_LEVELS} levels")
        tile = laid = scaled.astype(np.int8)

        def apply(image: Image) -> Image:
            nonlocal laid
            if laid.shape != image.shape:
                laid = tiled(tile, image.shape)
            return perturbed(image, laid)

        return apply

    def to_bytes(self) -> bytes:
        header = json.dumps({"format": FORMAT, "notes": self.notes})
        return safetensors.numpy.save({"tile": np.ascontiguousarray(self.tile)}, {_MARK: header})


def load_perturbation(path: str | Path) -> Perturbation:
    """Read a file that `bench iqa attack` wrote. Nothing in it is unpickled or run."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: it is past the limit of {MAX_BYTES:,} bytes")
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_MARK])
            if header["format"] != FORMAT:
                raise UsageError(f"{path} has format {header['format']!r}; this version of bench reads format {FORMAT}")
            tile, notes = file.get_tensor("tile"), dict(header["notes"])
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{path}: it is damaged, or not a perturbation that bench wrote") from error
    if not is_tile(tile):
        raise UsageError(
            f"{path}: its tile is {tile.dtype} of shape {tile.shape}, not int8 of shape (height, width, 3)"
        )
    return Perturbation(tile, notes)


def is_tile(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.int8 and value.shape[2:] == (3,) and value.size > 0
