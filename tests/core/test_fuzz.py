"""Whatever a suite, an option or a run's folder holds, it is understood or refused with a message."""

import json
import shutil
import tomllib

from bench.core.discovery.registry import Registry
from bench.core.planning import points
from bench.core.planning.prepare import prepare
from bench.core.planning.request import Request
from bench.core.planning.suite import load_suite
from bench.core.reporter import report
from bench.core.results import read_results
from bench.core.values import parse_assignment
from tests.fuzz import assert_read_or_refused, garbled, reshaped

SUITE = b"""
format = 1
domain = "toy"
name = "mine"
summary = "All keys."
seeds = 2
timeout = 60
offers = ["edges"]
optional = {attack = "push"}
set = {points = 20, shift = {by = 0.5}}
grids = {shift = {by = [0.1, 0.2]}}
axes = {defense = ["none", "shift"], model = "plain"}
slices = [{metric = "accuracy"}, {metric = ["asr"], attack = ["random", "push"], budget = [0.1, "0.4"]}]
sizes = {smoke = {seeds = 1, set = {points = 5}, axes = {defense = "shift(by=1)"}}}
boards = [{title = "A", kind = "table", metrics = ["asr"], rows = ["attack"], columns = ["budget"], per = ["defense"], \
where = {model = "plain"}, fold = true}]
"""
ONLY = [b"defense=shift(by=0.5),none", b"budget=0.1, 0.2", b"attack=push", b"metric=asr,error", b"dataset=rows.txt"]
SET = [b"points=20", b"shift.by=0.5", b"defense.shift.by=1e-3", b"shift.by=[0.1, 0.2]"]


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return "1979-05-27" if value is None else repr(value) if isinstance(value, float) else json.dumps(value)


def write_suite(path, rng):
    if rng.random() < 0.4:
        path.write_bytes(garbled(SUITE, rng))
    else:
        document = reshaped(tomllib.loads(SUITE.decode()), rng)
        path.write_text("".join(f"{key} = {as_toml(value)}\n" for key, value in document.items()))
    return str(path)


def plan(registry, suite, **options):
    with prepare(Request(suite, jobs=1, **options), registry, run_trials=None):
        pass


def test_suite_files(lab):
    registry, path = Registry(), lab.folder / "mine.toml"
    assert_read_or_refused(
        300, lambda rng: load_suite(write_suite(path, rng), rng.choice(["default", "smoke"]), registry)
    )
    assert_read_or_refused(12, lambda rng: plan(registry, write_suite(path, rng)))


def test_only_and_set(lab):
    registry = Registry()
    lab.write("rows.txt", "1")

    def attempt(rng):
        option, texts = rng.choice([("only", ONLY), ("set", SET)])
        key, value = parse_assignment(garbled(rng.choice(texts), rng).decode(errors="surrogateescape"), option)
        plan(registry, "toy", seeds=1, **{option: {key: points.split_list(value) if option == "only" else value}})

    assert_read_or_refused(40, attempt)


def test_a_runs_folder(lab):
    lab.run("toy", "--seeds", 2, "--only", "budget=0.1")
    clean, copy = read_results(lab.out), lab.folder / "copy"

    def attempt(rng):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(lab.out, copy)
        name = rng.choice(["results.csv", "results.csv", "run.json", "artifacts/asr.jsonl", "", ""])
        if name:
            (copy / name).write_bytes(garbled((copy / name).read_bytes(), rng))
        else:
            (copy / "run.json").write_text(json.dumps(reshaped(lab.facts, rng)))
        flaws = report([copy]).flaws
        numbers = [sorted(repr(record[:6]) for record in run.records) for run in (clean, read_results(copy))]
        assert flaws or numbers[0] == numbers[1], "a changed number went unnoticed"

    assert_read_or_refused(40, attempt)
