"""What the harness itself costs, as whole processes. Run with `pytest benchmarks/test_harness.py`."""

import pytest

from tests.core.lab import Lab

PLUGIN = '''"""A defense of about sixty lines."""

import numpy as np

import bench


@bench.declare(gives=["margins"])
def defend(margins: np.ndarray, strength: float = 0.5) -> np.ndarray:
    """Widens the margins."""
    return _step0(margins, strength)
''' + "".join(
    f'''

def _step{number}(margins: np.ndarray, strength: float) -> np.ndarray:
    """One step of the method."""
    scaled = margins * strength + np.abs(margins).mean(axis=0)
    if scaled.max() > {number}:
        scaled = np.clip(scaled, -1, 1)
    return np.where(scaled > 0, scaled, margins)
'''
    for number in range(6)
)

EMPTY_DOMAIN = """
    from bench.core.domain import Axis, Domain

    def score(job):
        return 0.0

    DOMAIN = Domain((Axis("budget"),), {"model": lambda cell: cell.task("empty:score", "metric", "budget", "seed")})
"""
EMPTY_METRIC = """
    import bench

    @bench.metric(on="model", better="higher")
    def nothing():
        pass
"""
EMPTY_TASKS = 10_000

STUDY_METHODS = """
    import bench
    from toylab.methods import asr, ramp

    def defend(margins):
        return margins + 0.1

    def attack(margins, budget, rng):
        return -budget * rng.random(len(margins))

    @bench.metric(on="attack", better="higher", range=(0, 1))
    def share(margins):
        return bench.Score((margins > 0).mean(), len(margins))
"""
STUDY = """
    seeds = 5

    [axes]
    dataset = ["d0", "d1", "d2", "d3"]
    defense = ["none", "f0", "f1", "f2", "f3"]
    attack = ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7"]
    budget = [0.05, 0.1, 0.15]
    metric = ["accuracy", "error", "asr", "m0", "m1", "m2", "m3"]

    [[boards]]
    title = "Defenses"
    metrics = ["accuracy", "error"]
    rows = ["defense"]

    [[boards]]
    title = "Success by defense"
    metrics = ["asr", "m0"]
    rows = ["defense"]
    columns = ["budget"]

    [[boards]]
    title = "Success by attack"
    metrics = ["margin", "m1", "m2", "m3"]
    rows = ["attack"]
    columns = ["budget"]
    fold = true

    [[boards]]
    title = "Accuracy"
    kind = "bars"
    metrics = ["accuracy"]
    rows = ["defense"]
    columns = ["dataset"]

    [[boards]]
    title = "Success"
    kind = "lines"
    metrics = ["asr"]
    rows = ["defense"]
    columns = ["budget"]
    where = { attack = "a0" }

    [[boards]]
    title = "Attacks"
    kind = "lines"
    metrics = ["m0"]
    rows = ["attack"]
    columns = ["budget"]
    where = { defense = "none" }
"""


@pytest.fixture
def lab(tmp_path):
    """With compiled modules kept, as after an install."""
    lab = Lab(tmp_path)
    lab.env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(tmp_path / "bytecode")}
    return lab


def timed(benchmark, lab, *arguments, rounds=3):
    """Median seconds, after one run that fills the caches."""
    benchmark.pedantic(lab.python, ("-m", "bench", *arguments), rounds=rounds, warmup_rounds=1)
    return benchmark.stats["median"]


@pytest.mark.parametrize("plugins", [0, 150])
@pytest.mark.parametrize("command", ["--help", "list"])
def test_start_up(benchmark, lab, command, plugins):
    for number in range(plugins):
        lab.write(f"site-packages/many/method{number}.py", PLUGIN)
    lab.write("site-packages/many/__init__.py", "")
    lab.register("many", {"toy.defense": {f"method{n}": f"many.method{n}:defend" for n in range(plugins)}})
    assert timed(benchmark, lab, command, rounds=15) <= 0.2


@pytest.mark.parametrize(("options", "seconds"), [(["--fresh"], 0.005), ([], 0.001)], ids=["empty", "cached"])
def test_cost_of_a_task(benchmark, lab, options, seconds):
    lab.write("site-packages/empty.py", EMPTY_DOMAIN + EMPTY_METRIC)
    lab.register("empty", {"domains": {"empty": "empty:DOMAIN"}, "empty.metric": {"nothing": "empty:nothing"}})
    axes = f'axes = {{metric = "nothing", budget = {list(range(EMPTY_TASKS // 5))}}}'
    suite = lab.write("empty.toml", f'domain = "empty"\nseeds = 5\n{axes}')
    median = timed(benchmark, lab, "run", "--suite", suite, "--jobs", 1, "--out", lab.out, *options)
    assert lab.facts["cells"]["computed" if options else "reused"] == EMPTY_TASKS
    assert median / EMPTY_TASKS <= seconds


def test_cached_rerun_of_a_study(benchmark, lab):
    lab.write("site-packages/study.py", STUDY_METHODS)
    kinds = [("dataset", "d", 4, "ramp"), ("defense", "f", 4, "defend"), ("attack", "a", 8, "attack")]
    lab.register(
        "study",
        {
            f"toy.{kind}": {f"{letter}{number}": f"study:{function}" for number in range(count)}
            for kind, letter, count, function in [*kinds, ("metric", "m", 4, "share")]
        },
    )
    median = timed(benchmark, lab, "run", "--suite", lab.suite(STUDY), "--out", lab.out)
    assert lab.facts["cells"] == {"computed": 0, "reused": 12_200}
    assert median <= 5
