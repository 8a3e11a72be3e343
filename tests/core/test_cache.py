"""A stored result is served only while everything that it depends on is unchanged."""

import pytest

SUITE = """
    seeds = 2
    axes = {defense = ["none", "tuned"], metric = "accuracy"}
"""


def computed(lab, *arguments):
    lab.run(lab.suite(SUITE), *arguments)
    return lab.facts["cells"]["computed"]


def tuned_accuracy(lab):
    return {float(row["value"]) for row in lab.rows(defense="tuned")}


@pytest.mark.parametrize(
    ("imports", "amount"),
    [
        ("from .util import AMOUNT", "AMOUNT"),
        ("import loose", "loose.AMOUNT"),
        ("import lazy", "lazy.AMOUNT"),
        ("from lazy import AMOUNT", "AMOUNT"),
    ],
)
def test_editing_an_imported_module_recomputes_only_its_cells(lab, imports, amount):
    lab.install("mine", f"def tuned(margins):\n    {imports}\n    return margins + {amount}\n", defense=["tuned"])
    lab.write("site-packages/loose.py", "from mine.util import AMOUNT")
    lazy = """
        from typing import TYPE_CHECKING
        from bench.core.lazy import lazy_exports

        if TYPE_CHECKING:
            from mine.util import AMOUNT as AMOUNT
        else:
            __getattr__, __dir__ = lazy_exports(__name__)
    """
    lab.write("site-packages/lazy/__init__.py", lazy)
    lab.write("site-packages/mine/util.py", "AMOUNT = 9")
    assert (computed(lab), tuned_accuracy(lab)) == (4, {1.0})
    lab.write("site-packages/mine/util.py", "AMOUNT = -9")
    assert (computed(lab), tuned_accuracy(lab)) == (2, {0.0})


def test_parameters_settings_seeds_files_and_library_versions_are_in_the_key(lab):
    source = """
        from pathlib import Path
        import bench, helper

        WEIGHTS = Path(__file__).with_name("weights.txt")

        @bench.declare(files=[WEIGHTS])
        def tuned(margins, scale=1.0):
            return margins + scale * float(WEIGHTS.read_text())
    """
    lab.install("mine", source, defense=["tuned"])
    lab.install("helper", "")
    lab.write("site-packages/mine/weights.txt", "9")
    assert computed(lab) == 4
    assert "0 cells computed and 4 reused" in lab.run(lab.suite(SUITE)).stdout
    assert (computed(lab, "--set", "tuned.scale=-1"), tuned_accuracy(lab)) == (2, {0.0})
    assert computed(lab, "--set", "points=10") == 4
    assert computed(lab, "--seeds", 3) == 2
    lab.write("site-packages/mine/weights.txt", "-9")
    assert (computed(lab), tuned_accuracy(lab)) == (2, {0.0})
    (lab.site / "helper-1.0.dist-info").rename(lab.folder / "uninstalled")
    lab.register("helper", {}, version="2.0")
    assert computed(lab) == 2
    assert lab.facts["versions"]["helper"] == "2.0"


def test_a_data_file_is_keyed_by_its_content(lab):
    for margin, accuracy in (("5", "1.0"), ("-5", "0.0")):
        lab.write("rows.txt", margin)
        lab.run("toy", "--size", "smoke", "--only", "dataset=rows.txt")
        assert {row["value"] for row in lab.rows(dataset="rows.txt")} == {accuracy}
    assert len(lab.facts["plugins"]["dataset"]["rows.txt"]["files"]["rows.txt"]) == 64


def test_damaged_cache_files_are_computed_again(lab):
    lab.run("toy", "--size", "smoke")
    before = lab.csv
    for number, path in enumerate(lab.cache.glob("tasks/*/*")):
        content = path.read_bytes()
        path.write_bytes((b"", content[:-3], content[:-2] + b"\0.")[number % 3])
    lab.run("toy", "--size", "smoke")
    assert lab.csv == before


def test_code_edited_during_a_run_is_not_stored_under_the_old_key(lab):
    source = """
        import os, pathlib

        def tuned(margins):
            if os.path.exists("edit"):
                pathlib.Path(__file__).with_name("util.py").write_text("AMOUNT = -9")
            from .util import AMOUNT
            return margins + AMOUNT
    """
    lab.install("mine", source, defense=["tuned"])
    lab.write("site-packages/mine/util.py", "AMOUNT = 9")
    edit = lab.write("edit", "")
    assert "util.py was edited during the run" in lab.run(lab.suite(SUITE), status=2).stderr
    edit.unlink()
    lab.write("site-packages/mine/util.py", "AMOUNT = 9")
    computed(lab)
    assert tuned_accuracy(lab) == {1.0}


def test_global_generators_do_not_depend_on_what_ran_before(lab):
    source = """
        import random
        import numpy as np

        def tuned(margins):
            import torch
            return margins * 0 + torch.randn(len(margins)).numpy() + np.random.normal() + random.random()

        twin = tuned
    """
    lab.install("mine", source, defense=["tuned", "twin"])
    lab.run(lab.suite(SUITE), "--set", "points=5000")
    first, second = ([row["value"] for row in lab.rows(defense=name)] for name in ("tuned", "twin"))
    assert first == second
    assert first[0] != first[1]


def test_a_file_edited_during_a_run_stops_it_before_a_result_is_kept(lab):
    source = """
        import pathlib

        def edits(margins, path=""):
            by = float(pathlib.Path(path).read_text())
            pathlib.Path(path).write_text("0.75")
            return margins + by
    """
    lab.install("editor", source, defense=["edits"])
    options = ["--size", "smoke", "--only", "defense=edits", "--set", f"edits.path={lab.write('by.txt', '0.5')}"]
    assert "by.txt was edited during the run" in lab.run("toy", *options, status=2).stderr
    # The same content, written again, is no edit.
    lab.run("toy", *options)
