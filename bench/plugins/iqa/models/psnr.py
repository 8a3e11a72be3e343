"""Peak signal-to-noise ratio."""

from bench.plugins.iqa.contracts import Image, Model
from bench.plugins.iqa.images import decibels, mean_squared_error


def psnr() -> Model:
    """PSNR over the three colour channels, at most 100 dB. Full reference; higher is better."""

    def score(image: Image, reference: Image) -> float:
        return decibels(mean_squared_error(image, reference))

    return Model(score, "higher", prepare=lambda reference: reference)
