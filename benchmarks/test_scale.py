"""Large plans and clusters, in CPU time. Run with `pytest benchmarks/test_scale.py -s`."""

import resource

import psutil
import pytest

from benchmarks.test_harness import EMPTY_DOMAIN, EMPTY_METRIC
from tests.core.cluster import Cluster
from tests.core.lab import Lab


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def spent(lab, *arguments):
    """The CPU seconds of `bench run` with its workers, and its output."""
    before = cpu_of_children()
    with lab.start("-m", "bench", "run", *arguments) as process:
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    return cpu_of_children() - before, output


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.env["PYTHONDONTWRITEBYTECODE"] = ""
    lab.write("site-packages/empty.py", EMPTY_DOMAIN + EMPTY_METRIC)
    lab.register("empty", {"domains": {"empty": "empty:DOMAIN"}, "empty.metric": {"nothing": "empty:nothing"}})
    lab.write("empty.toml", f'domain = "empty"\naxes = {{metric = "nothing", budget = {list(range(200))}}}')
    return lab


@pytest.mark.benchmark(timer=cpu_of_children)
@pytest.mark.parametrize(("seeds", "tasks"), [(13, 10_000), (126, 100_000)])
def test_start_of_the_main_suite(benchmark, lab, seeds, tasks):
    options = (lab, "--suite", "interp-robustness", "--only", "dataset=digits", "--seeds", seeds, "--dry-run")
    _, output = benchmark.pedantic(spent, options, rounds=3, warmup_rounds=1)
    by_stage = output.partition("\n\n")[0].split()
    assert tasks <= sum(int(word.replace(",", "")) for word in by_stage if word[0].isdigit()) < 1.1 * tasks
    assert benchmark.stats["median"] <= 5


def test_a_task_costs_no_more_in_a_large_run(lab):
    options = ["--suite", "empty.toml", "--jobs", 1, "--out", lab.out, "--seeds"]
    spent(lab, *options, 1)
    each = {}
    for tasks in (10_000, 100_000):
        each[tasks] = [spent(lab, *options, tasks // 200, *more)[0] / tasks for more in (["--fresh"], [])]
        fresh, cached = each[tasks]
        peak = lab.facts["cost"]["peak_process_mb"]
        print(f"\n{tasks:,} tasks: {1e3 * fresh:.2f} ms each, {1e3 * cached:.2f} ms cached, {peak} MB")
    assert all(large <= 1.25 * small for small, large in zip(*each.values(), strict=True))


def test_cost_of_a_task_on_a_cluster(lab, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        lab.env |= cluster.fenced(lab.site)
        address = cluster.scheduler()
        cluster.install("one", lab)
        cluster.worker("one", lab, address, "--nthreads", 1, "--no-nanny")
        options = ["--suite", "empty.toml", "--scheduler", address, "--out", lab.out, "--fresh", "--seeds"]
        found = []
        for seeds in (1, 1, 6):
            before = [sum(psutil.Process(one.pid).cpu_times()[:2]) for one in cluster.processes]
            client, _ = spent(lab, *options, seeds)
            after = [sum(psutil.Process(one.pid).cpu_times()[:2]) for one in cluster.processes]
            found.append([client, after[0] - before[0], after[1] - before[1], lab.facts["cost"]["seconds"]])
    client, scheduler, host, wall = (many - few for few, many in zip(*found[1:], strict=True))
    print(f"\nms a task: client {client:.1f}, scheduler {scheduler:.1f}, worker {host:.1f}, round trip {wall:.1f}")
    assert client <= 10
