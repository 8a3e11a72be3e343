"""The health-record domain against its peers, on 46,000 NHDS patients × the 1,000 commonest codes.

Run with `OMP_NUM_THREADS=1 pytest benchmarks/test_ehr.py -s --benchmark-timer=time.process_time`. A slow peer
is timed on a stated sample, and its time scaled up. Each test checks that both sides give the same answers.
"""

import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from bench.core.errors import Unavailable
from bench.plugins import ehr
from bench.plugins.ehr.compute.logistic import predict_each_column
from bench.plugins.ehr.compute.nearest import nearest_distances
from bench.plugins.ehr.compute.tensors import floats, seeded
from bench.plugins.ehr.data.cohort import holders
from bench.plugins.ehr.datasets.simulated import simulated
from bench.plugins.ehr.generators import gan, medgan, medgan_b, medgan_w
from bench.plugins.ehr.metrics.associations import mine_rules
from bench.plugins.ehr.metrics.dimensions import ks_rejections
from tests.ehr import plain_gan

ROWS, CODES = 46_000, 1000


@pytest.fixture(scope="module")
def sides():
    try:
        rows = ehr.load("nhds2010").matrix("binary")
    except Unavailable as error:
        pytest.skip(str(error))
    torch.set_num_threads(1)
    rows = rows[np.random.default_rng(0).permutation(rows.shape[0])][:, np.sort(np.argsort(-holders(rows))[:CODES])]
    return rows[:ROWS], rows[ROWS : 2 * ROWS]


def timed(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result


def measured(benchmark, function, *arguments, rounds=1):
    runs = []
    benchmark.pedantic(lambda: runs.append(timed(function, *arguments)), rounds=rounds)
    return float(np.median([seconds for seconds, _ in runs])), runs[0][1]


def speedup(benchmark, peer, ours, theirs):
    benchmark.extra_info[peer] = theirs
    print(f"\n{benchmark.name}: {ours:.3f} s against {theirs:.2f} s for {peer}, {theirs / ours:.1f}×")
    return theirs / ours


def test_ks(benchmark, sides):
    ours, rejected = measured(benchmark, ks_rejections, *sides, rounds=3)
    first, second = (side[:, ::20].T.toarray() for side in sides)
    theirs, tests = timed(lambda: list(map(stats.ks_2samp, first, second)))
    assert rejected[::20].tolist() == [test.pvalue < 0.05 for test in tests]
    assert speedup(benchmark, "scipy (every 20th column)", ours, theirs * 20) >= 100


def test_rules(benchmark, sides):
    patterns = pytest.importorskip("mlxtend.frequent_patterns")
    ours, rules = measured(benchmark, mine_rules, sides[0], 0.01, 0.3, rounds=3)
    frame = pd.DataFrame(sides[0].toarray() > 0)

    def peer():
        return patterns.association_rules(patterns.apriori(frame, 0.01, max_len=2), min_threshold=0.3)

    theirs, found = timed(peer)
    assert rules == {(*a, *b) for a, b in zip(found["antecedents"], found["consequents"], strict=True)}
    assert speedup(benchmark, "mlxtend's apriori", ours, theirs) >= 20


def test_nearest_records(benchmark, sides):
    ours, distances = measured(benchmark, nearest_distances, *sides)
    references = sides[1].toarray().astype(np.float32)
    # On 0/1 rows the squared Euclidean distance is the same number, and scikit-learn's fastest way to it.
    for metric, queries, scale in (("hamming", 46, CODES), ("sqeuclidean", 1150, 1)):
        model = NearestNeighbors(n_neighbors=1, metric=metric, algorithm="brute").fit(references)
        theirs, (found, _) = timed(model.kneighbors, sides[0][:queries].toarray().astype(np.float32))
        assert np.array_equal(np.rint(found[:, 0] * scale), distances[:queries])
        assert speedup(benchmark, f"scikit-learn's {metric} ({queries} queries)", ours, theirs * ROWS / queries) >= 20


def test_logistic_prediction(benchmark, sides):
    ours, predicted = measured(benchmark, predict_each_column, *sides)
    by_frequency = np.argsort(-holders(sides[0]))[: np.count_nonzero(holders(sides[0]))]
    columns = by_frequency[12::25]
    train, test = (side.astype(float).tocsc() for side in sides)
    seconds, differences = 0.0, []
    for column in columns:
        others = np.delete(np.arange(CODES), column)
        features, held, unseen = train[:, others].tocsr(), train[:, [column]].toarray()[:, 0], test[:, others].tocsr()
        fitting, model = timed(LogisticRegression().fit, features, held)
        seconds += fitting + timed(model.predict, unseen)[0]
        # Its default stops short of the optimum, so the answers are held against a converged fit.
        if column in columns[:8]:
            exact = LogisticRegression(tol=1e-8, max_iter=1000).fit(features, held).predict(unseen)
            differences.append((exact != predicted[:, [column]].toarray()[:, 0]).sum())
    print(f"\npredictions of {ROWS:,} that differ, by column: {np.array(differences)}")
    assert max(differences) <= 5
    theirs = seconds * len(by_frequency) / len(columns)
    assert speedup(benchmark, "scikit-learn (every 25th column)", ours, theirs) >= 10


@pytest.mark.parametrize(
    ("variant", "objective", "steps"),
    [("medgan", medgan.OBJECTIVE, 2), ("medgan-w", medgan_w.OBJECTIVE, 2), ("medgan-b", medgan_b.OBJECTIVE, 5)],
)
def test_gan_epoch(benchmark, sides, variant, objective, steps):
    """Four of an epoch's 46 rounds, thrice. tests/ehr holds the two sides' losses and gradients equal."""
    rng, rows = np.random.default_rng(0), sides[0][:4000]
    dense = floats(rows.toarray())

    def plain_epoch(rounds):
        for _ in range(rounds):
            generator.eval()
            for _ in range(steps):
                with torch.no_grad():
                    fake = generator(1000)
                real = dense[rng.choice(4000, 1000, replace=False)]
                descend(optimizers[0], plain_gan.discriminator_loss(variant, network, real, fake))
            generator.train()
            descend(optimizers[1], plain_gan.generator_loss(variant, network, generator(1000)))

    def descend(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    with seeded(rng):
        game = gan.Game(gan.Generator(CODES, True), objective)
        generator, network = gan.Generator(CODES, True), plain_gan.plain_discriminator(gan.Discriminator(CODES))
        optimizers = [torch.optim.Adam(module.parameters(), weight_decay=0.001) for module in (network, generator)]
        game.epoch(rows[:1000], 1000, steps, rng)
        plain_epoch(1)
        ours, finite = measured(benchmark, game.epoch, rows, 1000, steps, rng, rounds=3)
        theirs = float(np.median([timed(plain_epoch, 4)[0] for _ in range(3)]))
    assert finite
    assert speedup(benchmark, "a plain dense loop", ours * 46 / 4, theirs * 46 / 4) >= 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_a_million_patients_load_and_are_scored_in_4_gb(benchmark, tmp_path):
    """A long CSV of a million simulated patients is both the real and the synthetic file."""
    import pyarrow as pa
    import pyarrow.csv

    cells = simulated(patients=1_020_000, codes=999).counts.tocoo()
    codes = pa.array([f"{number:03}1" for number in range(1, 1000)])
    for name, part in {"real.csv": cells.row < 1_000_000, "holdout.csv": cells.row >= 1_000_000}.items():
        lines = {
            "subject_id": cells.row[part],
            "hadm_id": cells.row[part] + 10**7,
            "icd9_code": codes.take(cells.col[part]),
        }
        pyarrow.csv.write_csv(pa.table(lines), tmp_path / name)
    script = (
        "import json, re, time; from bench.plugins import ehr;"
        "report = ehr.evaluate('real.csv', 'real.csv', holdout='holdout.csv');"
        "peak = int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) * 1024;"
        "print(json.dumps([report.values, peak, time.process_time()]))"
    )
    output = benchmark.pedantic(subprocess.check_output, ([sys.executable, "-c", script],), {"cwd": tmp_path})
    values, peak, seconds = json.loads(output)
    print(f"\n{(cells.row < 1_000_000).sum():,} lines: {peak / 1e9:.2f} GB at the peak, {seconds:.0f} CPU seconds")
    assert values["copy_rate"] == 1
    assert peak < 4e9
