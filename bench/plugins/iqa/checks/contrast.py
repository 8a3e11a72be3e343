"""A metric file, for the check of the model that reads one."""

from bench.plugins.iqa.contracts import Image


def score(image: Image) -> float:
    return float(image.std())
