from typing import Annotated

import numpy as np

import bench


def ramp():
    """Margins from -0.25 to 1."""
    return np.linspace(-0.25, 1, 50)


def file(path, skip=0):
    """One margin a line."""
    return np.loadtxt(path, skiprows=skip, ndmin=1)


@bench.declare(gives=["gradients"])
def plain(margins):
    """The margins as they are."""
    return margins


def weak(margins):
    """Smaller margins."""
    return margins - 0.3


def none(margins):
    """No defense."""
    return margins


def shift(margins, by: Annotated[float, (0, 10)] = 0.3):
    """Widens every margin."""
    return margins + by


@bench.declare(threat="black-box")
def random(margins, budget, rng):
    """Steps of a random sign."""
    return budget * rng.choice([-1, 1], len(margins))


@bench.declare(threat="black-box", control="random")
def push(margins, budget, rng):
    """Steps toward the boundary."""
    return np.full(len(margins), -budget)


@bench.declare(threat="white-box", needs=["gradients"])
def gradient(margins, budget, rng):
    """Steps across the boundary."""
    return -budget * np.sign(margins)


@bench.metric(on="model", better="higher", range=(0, 1))
def accuracy(margins):
    """The share of positive margins."""
    return bench.Score(np.mean(margins > 0), len(margins))


@bench.metric(on="model", better="lower", range=(0, 1))
def error(margins):
    """The share of negative margins."""
    return bench.Score(np.mean(margins <= 0), len(margins))


@bench.metric(
    on="attack",
    better="higher",
    range=(0, 1),
    side="attacker",
    also={"margin": bench.Measure("higher", summary="The mean margin under attack.")},
)
def asr(margins):
    """The share of negative margins under attack."""
    yield bench.Score(np.mean(margins <= 0), len(margins), detail={"worst": round(margins.min(), 3)})
    yield bench.Score(margins.mean(), len(margins), "margin")


@bench.metric(on="ensemble", better="neither")
def spread(members):
    """The first model's mean margin minus the last one's."""
    return bench.Score(members[0].mean() - members[-1].mean(), len(members))
