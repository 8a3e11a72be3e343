"""What a metric of this domain is computed on."""

from dataclasses import dataclass

from bench.plugins.iqa.contracts import Clip, Floats
from bench.plugins.iqa.judge import Scale
from bench.plugins.iqa.trial import Trial

NO_OPINIONS = "it needs a no-reference model and a data set with opinion scores"


@dataclass(frozen=True)
class Sample:
    """For `on="sample"`: one seed's images, and why the model cannot take some others of the set."""

    clips: dict[str, Clip]
    left_out: dict[str, str]
    opinions: dict[str, float]
    credit: str


@dataclass(frozen=True)
class Attacked:
    """For `on="attack"`, one seed's trials by image; `"first attack"` has seed 0's, `"pooled attack"` all seeds'.

    For `"unaware attack"` they were made without the defense and judged behind it. `success` is the
    gain that counts as one, and `unscored` names the images that had no score when clean.
    """

    trials: list[tuple[str, Trial]]
    unscored: list[str]
    scale: Scale
    limit: int
    success: float
    opinions: dict[str, float]
    credit: str

    def each(self) -> list[Trial]:
        return [trial for _, trial in self.trials]


@dataclass(frozen=True)
class Audit:
    """For `on="model"`: a model and its defense on one seed's clean images.

    Args:
        ladders: Signed scores, higher for better: a row for each image and degradation, from clean to worst.
        shifts: What the defense adds to each image's score.
        defended_psnr: Of each defended image against the clean one; empty if the defense moves pixels.
    """

    ladders: Floats
    shifts: list[float]
    defended_psnr: list[float]
    scale: Scale


@dataclass(frozen=True)
class Rated:
    """For `on="opinions"`: signed scores beside people's opinions of the same images."""

    scores: list[float]
    opinions: list[float]
