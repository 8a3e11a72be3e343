"""Speed on one thread, beside ART and torchattacks where they are installed.

Run with `pytest benchmarks/test_iqa.py --benchmark-timer=time.process_time -s`.
"""

import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from bench.core.errors import Unavailable
from bench.plugins.iqa.api import Workbench
from bench.plugins.iqa.contracts import Model
from bench.plugins.iqa.datasets.photos import photograph
from bench.plugins.iqa.perturbation import Perturbation

QUERIES = 1000
IMAGE = photograph("astronaut")
BATCH = IMAGE.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 255


@pytest.fixture(autouse=True)
def _one_thread():
    cv2.setNumThreads(1)
    torch.set_num_threads(1)


class Brightness:
    """The cheap metric: the mean value. It keeps its own time, so that the loops alone can be compared too."""

    calls, seconds = 0, 0.0

    def __call__(self, values):
        started = time.process_time()
        mean = cv2.mean(values.reshape(256, -1))[0]
        self.calls += 1
        self.seconds += time.process_time() - started
        return mean

    def as_classes(self, batch):
        """The peers attack classifiers. The first class always wins, so that they never stop early."""
        return np.array([[2 - self(values), 0] for values in batch], np.float32)


def ours(metric):
    bench = Workbench(Model(metric, "higher", (0, 255)), "square", limit=QUERIES)
    return lambda: bench.attack(IMAGE)


def art(metric):
    square = pytest.importorskip("art.attacks.evasion").SquareAttack
    black_box = pytest.importorskip("art.estimators.classification").BlackBoxClassifierNeuralNetwork
    classifier = black_box(metric.as_classes, BATCH.shape[1:], 2, channels_first=True, clip_values=(0, 1))
    # ART asks three times in each iteration, and each counts as a query here.
    attack = square(classifier, eps=0.05, p_init=0.05, max_iter=QUERIES // 3, verbose=False)
    return lambda: attack.generate(BATCH, np.array([[1, 0]]))


def torchattacks(metric):
    class Classifier(torch.nn.Linear):
        def forward(self, batch):
            return torch.from_numpy(metric.as_classes(batch.numpy()))

    square = pytest.importorskip("torchattacks").Square
    attack = square(Classifier(1, 1), eps=0.05, p_init=0.05, n_queries=QUERIES)
    return lambda: attack(torch.from_numpy(BATCH), torch.tensor([0]))


def rates(prepare):
    """Queries per CPU second, in all and less the metric's own time; the best of five runs."""
    found = []
    for _ in range(5):
        run = prepare(metric := Brightness())
        started = time.process_time()
        run()
        seconds = time.process_time() - started
        assert metric.calls > 0.9 * QUERIES
        found.append((metric.calls / seconds, metric.calls / (seconds - metric.seconds)))
    return np.max(found, axis=0)


@pytest.mark.parametrize("prepare", [ours, art, torchattacks])
def test_a_thousand_queries_of_square(benchmark, prepare):
    benchmark.pedantic(prepare(Brightness()), rounds=3)


@pytest.mark.parametrize(("peer", "factor"), [(art, 3), (torchattacks, 1.5)])
def test_square_outruns_its_peers(peer, factor):
    theirs, own = rates(peer), rates(ours)
    print(f"\nqueries a second: {own[0]:.0f} against {theirs[0]:.0f}; loops alone: {own[1] / theirs[1]:.1f}×")
    assert own[0] >= factor * theirs[0]


@pytest.mark.parametrize(
    ("name", "queries"),
    [
        *[("eonss", 500), ("cnniqa", 100), ("vsfa", 10), ("mdtvsfa", 10), ("clip-iqa", 10)],
        *[("lpips-vgg", 5), ("lpips-alex", 20), ("dists", 5)],
    ],
)
def test_the_loop_is_under_a_tenth_of_the_time(name, queries):
    """All but the metric's own functions counts as the loop, the protocol's JPEG included."""
    try:
        model = Workbench(name).model
    except Unavailable as error:
        pytest.skip(str(error))
    inside = []

    def timed(function):
        def call(*arguments):
            started = time.process_time()
            result = function(*arguments)
            inside.append(time.process_time() - started)
            return result

        return function and call

    model = replace(model, score=timed(model.score), prepare=timed(model.prepare), many=None, range=(0, 1))
    bench = Workbench(model, "square", limit=queries)
    started = time.process_time()
    bench.attack(IMAGE)
    share = 1 - sum(inside) / (time.process_time() - started)
    print(f"\n{name}: {1000 * np.median(inside):.1f} ms a query, loop {share:.1%}")
    assert share < 0.1


def test_applying_a_perturbation_at_1080p(benchmark):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (20, 1080, 1920, 3), dtype=np.uint8)
    perturbation = Perturbation(rng.integers(-25, 26, (256, 256, 3), dtype=np.int8))

    def frames_a_second():
        started = time.process_time()
        apply = perturbation.applier()
        for frame in frames:
            apply(frame)
        return len(frames) / (time.process_time() - started)

    rate = benchmark.pedantic(frames_a_second, rounds=5)
    print(f"\n{rate:.0f} frames a second")
    assert rate >= 60
