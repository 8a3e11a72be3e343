"""A plain function runs without a package, and its stored results follow all that it uses."""

import sys
import threading
from functools import partial

import pytest

import bench
from bench.core.discovery.handover import reference_to
from bench.core.report.repeat import Commands

MINE = '''
    import bench
    from helper import AMOUNT

    def lift(margins, times=1.0):
        """Adds an amount."""
        return margins + times * AMOUNT

    @bench.metric(on="model", better="higher")
    def least(margins):
        return margins.min()
'''
NOTEBOOK = """
import dataclasses, enum
import numpy as np

class Sign(enum.Enum):
    UP = 1

@dataclasses.dataclass
class Scale:
    by: float
    def apply(self, margins):
        return self.by * margins

OFFSETS, WORDS, UNUSED = np.array([1.0, 2.0]), {"a", "b", "c"}, 3

def inner(margins):
    return Scale(4).apply(margins) + Sign.UP.value

def make(floor):
    def mine(margins, power=5):
        return (inner(margins) + OFFSETS.sum() + len(WORDS)).clip(floor) ** power
    return mine

mine = make(6)
"""


def cell(source, filename="<cell>"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, filename, "exec"), namespace)
    return namespace["mine"]


def accuracies(lab, defense):
    return {float(row["value"]) for row in lab.rows(defense=defense, metric="accuracy")}


def test_a_suite_file_names_functions_in_a_file(lab):
    lab.write("ideas/mine.py", MINE)
    lab.write("ideas/helper.py", "AMOUNT = 9")
    suite = lab.suite("""
        seeds = 2
        axes.defense = ["none", "ideas/mine.py:lift"]
        axes.metric = ["accuracy", "ideas/mine.py:least"]
    """)
    lab.run(suite)
    assert accuracies(lab, "lift") == {1.0}
    assert lab.statuses("metric") == {"accuracy": {"ok"}, "least": {"ok"}}
    assert lab.facts["plugins"]["defense"]["lift"]["package"] == "ideas/mine.py"
    lab.write("ideas/helper.py", "AMOUNT = -90")
    lab.run(suite)
    assert (accuracies(lab, "lift"), lab.facts["cells"]) == ({0.0}, {"computed": 6, "reused": 2})
    lab.run("toy", "--size", "smoke", "--only", "defense=ideas/mine.py:lift", "--set", "lift.times=-1")
    assert accuracies(lab, "lift") == {1.0}
    assert "--only defense=ideas/mine.py:lift" in lab.facts["departures"]
    assert "--only defense=ideas/mine.py:lift" in Commands(lab.facts).cell("accuracy", {"defense": "lift"})


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("mine.py:lyft", "mine.py: unknown function 'lyft'; did you mean 'lift'?"),
        ("mine:lyft", "did you mean 'lift'?"),
        ("gone.py:lift", "gone.py: no such file"),
        ("gone:lift", "neither installed nor in the working directory"),
        ("my-idea.py:lift", "letters, digits and underscores"),
        ("random.py:lift", "the name 'random' is taken by"),
        ("mine.py:shift", "there is a defense 'shift' from package toylab already"),
    ],
)
def test_a_wrong_reference_is_refused(lab, reference, message):
    for name in ("mine.py", "my-idea.py", "random.py"):
        lab.write(name, "def lift(margins): ...\nshift = lift")
    assert message in lab.run("toy", "--only", f"defense={reference}", status=2).stderr


def test_a_notebooks_function_is_recomputed_when_it_or_its_modules_change(lab):
    def run(source):
        only = {"defense": ["shift", cell(source)]}
        table = bench.run("toy", size="smoke", only=only, jobs=1, out=lab.out)
        return set(table[table.defense == "mine"].value), lab.facts["cells"]["computed"]

    lab.write("site-packages/helper/__init__.py", "")
    lab.write("site-packages/helper/numbers.py", "AMOUNT = 9")
    source = "import helper.numbers\nSIGN = 1\ndef mine(margins):\n    return margins + SIGN * helper.numbers.AMOUNT"
    path = sys.path[:]
    assert run(source) == ({1.0}, 6)
    assert run("\n" + source) == ({1.0}, 0)
    assert run(source.replace("SIGN = 1", "SIGN = -1")) == ({0.0}, 2)
    lab.write("site-packages/helper/numbers.py", "AMOUNT = -90")
    assert run(source) == ({0.0}, 2)
    assert sys.path == path


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("UP = 1", "UP = 2"),
        ("self.by * margins", "self.by + margins"),
        ("2.0]", "2.5]"),
        ('"c"', '"d"'),
        ("Scale(4)", "Scale(3)"),
        ("power=5", "power=7"),
        ("make(6)", "make(0)"),
        ("sum()", "max()"),
    ],
)
def test_everything_that_a_function_reaches_is_in_its_key(old, new):
    assert reference_to(cell(NOTEBOOK)) != reference_to(cell(NOTEBOOK.replace(old, new)))


def test_the_key_survives_a_restart_a_moved_cell_and_unrelated_changes(lab):
    script = NOTEBOOK + "from bench.core.discovery.handover import reference_to\nprint(reference_to(mine))"
    keys = {
        lab.python("-c", f"exec(compile({text!r}, {name!r}, 'exec'))").stdout
        for name, text in (("<cell 1>", script), ("<cell 2>", "\n\n" + script.replace('"c"}, 3', '"c"}, 4')))
    }
    assert len(keys) == 1


def test_a_mapping_names_lambdas_and_partials(lab):
    from toylab.methods import shift

    named = {"wide": partial(shift, by=9), "flipped": lambda margins: margins - 9}
    bench.run("toy", size="smoke", only={"defense": named}, jobs=1, out=lab.out)
    assert (accuracies(lab, "wide"), accuracies(lab, "flipped")) == ({1.0}, {0.0})
    with pytest.raises(bench.UsageError, match="a function with a name"):
        bench.run("toy", only={"defense": lambda margins: margins})
    with pytest.raises(bench.UsageError, match="cannot be sent to a worker"):
        bench.run("toy", only={"defense": {"locked": partial(shift, by=threading.Lock())}})
