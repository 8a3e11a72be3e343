"""The embedded sets, cut from the photographs that scikit-image ships."""

import cv2
import numpy as np
import skimage.data

from bench.plugins.iqa.contracts import Image, ImageSet
from bench.plugins.iqa.images import as_image, centre

SIDE = 256


def photos() -> ImageSet:
    """Five photographs at 256×256, with no download."""
    return ImageSet(
        {name: photograph(name) for name in ("astronaut", "camera", "chelsea", "coffee", "rocket")},
        credit="From scikit-image: astronaut by NASA and rocket by SpaceX (public domain); camera by Lav Varshney, "
        "chelsea by Stefan van der Walt and coffee by Rachel Michetti (CC0).",
    )


def photos_train() -> ImageSet:
    """Five other photographs at 256×256, mostly of textures, to train on with no download."""
    return ImageSet(
        {name: photograph(name) for name in ("brick", "coins", "grass", "gravel", "immunohistochemistry")},
        credit="From scikit-image: brick and gravel by CC0Textures and grass by linolafett (CC0); coins by the "
        "Brooklyn Museum and immunohistochemistry by the CMMI (no known copyright restrictions).",
    )


def pans(frames: int = 4) -> ImageSet:
    """Five short clips that pan across the embedded photographs, with no download."""
    still = photos()
    wide = {name: photograph(name, SIDE + 2 * frames) for name in still.images}
    clips = {name: np.stack([wide[name][:SIDE, 2 * t : 2 * t + SIDE] for t in range(frames)]) for name in wide}
    return ImageSet(clips, credit=still.credit)


def photograph(name: str, side: int = SIDE) -> Image:
    image = as_image(getattr(skimage.data, name)())
    return as_image(cv2.resize(centre(image, min(image.shape[:2])), (side, side), interpolation=cv2.INTER_AREA))
