import numpy as np

from bench.core.errors import ContractError
from bench.core.guard import unchanged


def load(job):
    return np.asarray(job.plugin("dataset")(), dtype=float)


def train(job, data):
    rng = job.rng("train")
    margins = job.plugin("model")(rng.choice(data, job["points"]) + rng.normal(0, 0.1, job["points"]))
    with unchanged("margins", lambda: [margins]):
        defended = job.plugin("defense")(margins)
    if np.shape(defended) != margins.shape:
        raise ContractError(f"it returned the shape {np.shape(defended)} for {margins.shape}")
    return defended


def attack(job, margins):
    return job.plugin("attack")(margins, float(job["budget"]), job.rng("attack"))


def apply(job, steps, margins):
    return margins + steps


def score(job, subject):
    return job.plugin("metric")(subject)


def describe(data):
    return {"rows": len(data), "largest_value": data.max()}
