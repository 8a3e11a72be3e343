"""`bench new` and `bench check`, in a domain from outside."""

import pytest

import bench

FAULTY = '''
    import os, time
    import numpy as np
    import bench

    calls = []

    def good(margins, by=1.0):
        """Draws from the global generator, which the harness seeds."""
        return margins + by * np.random.random()

    def short(margins):
        return margins[1:]

    def greedy(margins, weights):
        return margins

    def unseeded(margins):
        return margins + 1e-9 * np.random.default_rng().random()

    def stateful(margins):
        calls.append(1)
        return margins + 1e-9 * len(calls)

    def crashes(margins):
        os._exit(3)

    def scribbles(margins, budget, rng):
        margins[0] += 1
        return 0 * margins

    @bench.declare(needs="pixels")
    def misplaced(margins):
        return margins

    def slow(margins):
        time.sleep(600)
'''


def test_a_new_plugin_passes_its_own_test_and_is_on_the_next_board(lab):
    lab.run("toy", "--size", "smoke")
    assert "bench run --suite toy --only defense=my-floor" in lab.bench("new", "toy", "defense", "my-floor").stdout
    assert "needs a pip install first" in lab.bench("check", "my-floor", status=2).stderr
    lab.install_project("my-floor")
    assert "1 passed" in lab.python("-m", "pytest", "-p", "no:cacheprovider", "my-floor").stdout
    lab.run("toy", "--size", "smoke")
    assert lab.facts["cells"] == {"computed": 2, "reused": 4}
    assert "| my-floor " in lab.page


@pytest.mark.parametrize("name", ["np", "class", "margins", "max"])
def test_a_name_hides_nothing_that_the_template_uses(lab, name):
    lab.bench("new", "toy", "defense", name)
    namespace = {}
    exec((lab.folder / name / "src" / f"bench_{name}" / "__init__.py").read_text(), namespace)
    assert namespace[f"{name}_defense"](-1) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tyo defense mine", "did you mean 'toy'"),
        ("toy explainer mine", "Valid: defense"),
        ("toy defense ../mine", "cannot be a plugin's name"),
        ("toy defense Mine", "cannot be a plugin's name"),
        ("toy defense shift", "there is a defense 'shift' from package toylab already"),
        ("toy defense site-packages", "exists already"),
    ],
)
def test_new_refuses_and_writes_nothing(lab, arguments, message):
    before = sorted(lab.folder.glob("*"))
    assert message in lab.bench("new", *arguments.split(), status=2).stderr
    assert sorted(lab.folder.glob("*")) == before


def test_check_says_what_is_wrong_with_each_plugin_of_a_package(lab):
    expected = {
        "good": ("ok", "repeated its results in 2 cells"),
        "short": ("FAILED", "it returned the shape (19,) for (20,)"),
        "greedy": ("FAILED", "A defense gets the margins, and returns as many."),
        "unseeded": ("FAILED", "two runs with one seed differ"),
        "stateful": ("FAILED", "two runs with one seed differ"),
        "crashes": ("FAILED", "its worker died"),
        "misplaced": ("NOT CHECKED", "needs pixels"),
        "absent": ("FAILED", "it cannot be imported"),
    }
    lab.install("acme", FAULTY, defense=list(expected), attack=["scribbles"])
    output = lab.bench("check", "acme", status=1).stdout
    for name, (verdict, text) in expected.items():
        assert text in output.partition(f"{verdict}: toy defense {name}: ")[2].partition(": toy ")[0]
    assert "FAILED: toy attack scribbles: attack 'scribbles': it changed its input (argument 1) in place" in output
    assert output.endswith("1 of 9 passed.\n")


def test_check_from_python_raises_unless_the_plugin_passes(lab):
    lab.install("acme", FAULTY, defense=["slow", "misplaced"])
    (finding,) = bench.check("acme:good", domain="toy", kind="defense")
    assert finding.status == "ok"
    with pytest.raises(bench.ContractError, match=r"stopped after 1 s(.|\n)*--timeout"):
        bench.check("defense.slow", timeout=1)
    with pytest.raises(bench.Unavailable, match="needs pixels"):
        bench.check("toy.defense.misplaced")
    with pytest.raises(bench.UsageError, match="needs its domain and kind"):
        bench.check("acme:good")


def test_check_shows_errors_on_made_up_data_but_not_on_a_confidential_data_set(lab):
    domain = lab.site / "toylab" / "domain.py"
    domain.write_text(domain.read_text().replace("    describe=", "    confidential=True,\n    describe="))
    lab.install("acme", "def leaks(*_):\n    raise ValueError('Jane' + 'Doe')", defense=["leaks"], dataset=["leaks"])
    assert "JaneDoe" in lab.bench("check", "defense.leaks", status=1).output
    assert "JaneDoe" not in lab.bench("check", "dataset.leaks", status=1).output


def test_check_finds_a_fault_in_any_size_of_a_suite(lab):
    assert "smoke has 4 cells" in lab.bench("check", "suite.toy").stdout
    suite = lab.site / "toylab" / "toy.toml"
    suite.write_text(suite.read_text() + '[sizes.paper]\naxes.defense = ["shfit"]\n')
    assert "did you mean 'shift'" in lab.bench("check", "suite.toy", status=1).stdout
