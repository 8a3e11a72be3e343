from bench.plugins.iqa.contracts import ImageSet
from bench.plugins.iqa.datasets.photos import photograph


def tiny_images() -> ImageSet:
    """Three small images that are not square, with made-up opinion scores."""
    images = {name: photograph(name, 64)[:48] for name in ("astronaut", "chelsea", "coffee")}
    return ImageSet(images, opinions={name: float(rank) for rank, name in enumerate(images)})


def tiny_training() -> ImageSet:
    """Two others to train on."""
    return ImageSet({name: photograph(name, 64)[:, :48] for name in ("coins", "immunohistochemistry")})
