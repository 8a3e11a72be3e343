"""Files that a function names in its defaults are in its key, and data that it holds there is not published."""

from functools import partial
from pathlib import Path

import pytest

import bench
from bench.core.discovery.handover import reference_to

SUITE = 'seeds = 1\naxes = {defense = "none", metric = "accuracy"}'
MINE = """
    from pathlib import Path

    def add(margins, weights="w.txt"):
        return margins + float(Path(weights).read_text())

    def within(margins, folder="store", mode="auto", separator="/", sink="/dev/zero"):
        return add(margins, f"{folder}/w.txt")
"""


def confidential(lab):
    domain = lab.site / "toylab" / "domain.py"
    domain.write_text(domain.read_text().replace("    describe=", "    confidential=True,\n    describe="))


def written(lab):
    return "".join(path.read_text("utf-8") for path in lab.out.rglob("*.*"))


def test_results_follow_the_files_that_defaults_and_partials_name(lab):
    def load(margins, path):
        return margins + float(Path(path).read_text())

    def first(path, margins):
        return load(margins, path)

    lab.write("mine.py", MINE)
    lab.write("auto/unrelated.txt", "")
    defenses = {
        "add": "mine.py:add",
        "within": "mine.py:within",
        "keyword": partial(load, path="w.txt"),
        "whole": partial(load, path=lab.folder / "w.txt"),
        "positional": partial(first, "w.txt"),
    }
    named = [one if isinstance(one, str) else reference_to(one, name) for name, one in defenses.items()]
    for amount, accuracy in ((5, 1), (-5, 0)):
        for name in ("w.txt", "store/w.txt"):
            lab.write(name, str(amount))
        table = bench.run(lab.suite(SUITE), jobs=1, out=lab.out, only={"defense": named}, set={"add.weights": "w.txt"})
        found = dict(zip(table.defense, table.value, strict=True))
        assert {name: found[name] for name in defenses} == dict.fromkeys(defenses, accuracy)


@pytest.mark.parametrize("secret", [False, True])
def test_data_in_defaults_is_not_published(lab, secret):
    def hold(margins, rows, names, text, pair):
        """Holds data."""
        return margins

    if secret:
        confidential(lab)
    held = partial(hold, rows=[["Jane-Doe", 0.5]], names=["Jane-Doe"] * 17, text="id\nJane-Doe", pair=["Roe", 1])
    bench.run(lab.suite(SUITE), jobs=1, out=lab.out, only={"defense": {"held": held}})
    assert "Jane-Doe" not in written(lab)
    assert ("Roe" in written(lab)) != secret
    assert lab.facts["plugins"]["defense"]["held"]["summary"] == "Holds data."


def test_a_confidential_domain_withholds_what_an_import_prints_or_raises(lab):
    confidential(lab)
    lab.write("rows.csv", "Jane-Doe")
    lab.write("raising.py", "ROWS = [float(row) for row in open('rows.csv')]\ndef raises(margins): return margins")
    source = """
        import logging, os, pathlib, sys
        logging.basicConfig(level=logging.INFO)
        ROW = pathlib.Path("rows.csv").read_text()
        print(ROW, flush=True)

        def prints(margins):
            logging.info(ROW)
            print(ROW, file=sys.__stdout__)
            os.write(2, ROW.encode())
            return margins
    """
    lab.write("printing.py", source)
    command = ["-m", "bench", "run", "--suite", lab.suite(SUITE), "--jobs", 1, "--out", lab.out, "--fresh"]
    # The second run has the description in the store, so its worker imports the module ahead of a task.
    for _ in range(2):
        done = lab.python(*command, "--only", "defense=raising.py:raises,printing.py:prints", status=1)
        assert "Jane-Doe" not in done.stdout + done.stderr + written(lab)
    assert lab.statuses("defense")["prints"] == {"ok"}
    assert "cannot be imported: ValueError" in lab.page
    assert "raising.py" in (lab.out / "artifacts" / "failures.txt").read_text()
