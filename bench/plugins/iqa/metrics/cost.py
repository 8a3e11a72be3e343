"""What an attack does to the picture."""

from statistics import fmean

from bench.core.declare import Measure, Score, metric
from bench.plugins.iqa.images import MAX_PSNR
from bench.plugins.iqa.metrics.mean import mean
from bench.plugins.iqa.models.ssim import WINDOW, similarity
from bench.plugins.iqa.subjects import Attacked


@metric(on="attack", better="neither", range=(0, 1))
def linf(attacked: Attacked) -> Score:
    """The largest change of any value, in 0–1, averaged over the images."""
    return mean(trial.linf for trial in attacked.each())


@metric(
    on="attack",
    better="neither",
    range=(0, MAX_PSNR),
    also={"mse": Measure("neither", (0, 1), summary="The mean squared change, for values in 0–1.")},
)
def psnr(attacked: Attacked) -> list[Score]:
    """PSNR of the attacked image against the clean one, in dB; an unchanged image counts as 100."""
    trials = attacked.each()
    return [mean(trial.psnr for trial in trials), mean((trial.squared_error / 255**2 for trial in trials), "mse")]


@metric(on="attack", better="neither", range=(-1, 1))
def ssim(attacked: Attacked) -> Score:
    """SSIM of the attacked image against the clean one."""
    trials = [trial for trial in attacked.each() if min(trial.original.shape[1:3]) >= WINDOW]
    values = (fmean(map(similarity, trial.attacked, trial.original)) for trial in trials)
    return mean(values, empty="the images are smaller than SSIM's window")
