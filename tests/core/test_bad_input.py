"""A wrong call or suite file is refused with status 2, before any work."""

import pytest

AXES = 'axes.metric = "accuracy"\n'
BOARD = AXES + '[[boards]]\ntitle = "T"\n'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--suite toyy", "did you mean 'toy'"),
        ("--suite absent.toml", "absent.toml: No such file"),
        ("--size smok", "did you mean 'smoke'"),
        ("--only defence=shift", "did you mean 'defense'"),
        ("--only defense=shfit", "did you mean 'shift'"),
        ("--only defense", "--only takes NAME=VALUE"),
        ("--only defense=,", "defense has no values"),
        ("--only budget=much", "budget 'much'"),
        ("--only dataset=absent.txt", "absent.txt: no such file"),
        ("--set point=3", "did you mean 'points'"),
        ("--set shift_by=3", "did you mean 'shift.by'"),
        ("--set shfit.by=3", "did you mean 'shift'"),
        ("--set shift.bye=1", "defense 'shift' from package toylab: unknown parameter 'bye'; did you mean 'by'"),
        ("--set points=1.5", "points must be a whole number"),
        ("--set points=0", "between 1 and 10000"),
        ("--seeds 0", "seeds must lie between"),
        ("--jobs 0", "jobs must lie between"),
        ("--timeout nan", "not NaN"),
        ("--out site-packages/toylab/toy.toml/below", "is a file"),
    ],
)
def test_a_wrong_call_is_refused_without_importing_any_plugin(lab, arguments, message):
    methods = lab.site / "toylab" / "methods.py"
    methods.write_text(methods.read_text() + "\nopen('imported', 'w').close()\n")
    assert message in lab.run("toy", *arguments.split(), status=2).stderr
    assert not (lab.folder / "imported").exists()
    assert not lab.out.exists()


def test_what_depends_on_a_plugins_declaration_is_refused_before_any_task(lab):
    for arguments, message in [
        ("--set shift.by=far", "shift.by must be a number"),
        ("--set shift.by=11", "between 0 and 10"),
        ("--size smoke --only attack=push", "depends on 'attack'"),
    ]:
        assert message in lab.run("toy", *arguments.split(), status=2).stderr
    assert "no values" in lab.run(lab.suite('axes.metric = "asr"'), status=2).stderr
    assert "cached" not in lab.run("toy", "--dry-run").stdout


def test_parameters_that_a_wrapper_adds_are_known(lab):
    source = """
        def scaled(function):
            return lambda margins, scale=1.0: scale * function(margins)

        @scaled
        def first(margins):
            return margins

        def second(margins):
            return margins

        second = scaled(second)
    """
    lab.install("acme", source, defense=["first", "second"])
    for name in ("first", "second"):
        assert "to compute" in lab.run("toy", "--set", f"{name}.scale=2", "--dry-run").stdout
        assert "did you mean 'scale'" in lab.run("toy", "--set", f"{name}.scal=2", status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("axes = [", "not valid TOML"),
        ("", "lists no metric"),
        (AXES + "seed = 3", "did you mean 'seeds'"),
        (AXES + "seeds = true", "seeds must be a whole number"),
        (AXES + "format = 2", "reads format 1"),
        (AXES + 'name = "../up"', "becomes a folder's"),
        (AXES + "axes.defense = []", "defense has no values"),
        (AXES + "axes.defense = [[1]]", "takes names or numbers"),
        (AXES + "slices = [3]", "slice 1: expected a table"),
        (AXES + "sizes.paper.sedes = 3", "sizes.paper: unknown key 'sedes'"),
        (BOARD, "needs rows and metrics"),
        (BOARD + 'kind = "line"', "did you mean 'lines'"),
        (BOARD + 'rows = ["defence"]', "did you mean 'defense'"),
        (BOARD + 'rows = ["defense"]\nper = ["defense"]', "more than once"),
        (BOARD + 'where.defense = "shfit"', "board 1: where: unknown defense 'shfit'"),
    ],
)
def test_a_malformed_suite_is_refused_with_its_place(lab, text, message):
    errors = lab.run(lab.suite(text), status=2).stderr
    assert "mine.toml" in errors
    assert message in errors


def test_a_boards_metric_is_checked_at_every_size_and_may_belong_to_another(lab):
    suite = "sizes.smoke.seeds = 1\n" + BOARD + 'rows = ["defense"]\nmetrics = ["{}"]'
    assert "did you mean 'margin'" in lab.run(lab.suite(suite.format("margn")), "--size", "smoke", status=2).stderr
    assert "to compute" in lab.run(lab.suite(suite.format("margin")), "--dry-run").stdout


def test_suite_files_from_windows_editors(lab):
    text = 'domain = "toy"\r\n' + AXES
    (lab.folder / "bom.toml").write_text(text, "utf-8-sig")
    assert "score: 5 to compute" in lab.run("bom.toml", "--dry-run").stdout
    (lab.folder / "wide.toml").write_text(text, "utf-16")
    assert "save it as UTF-8" in lab.run("wide.toml", status=2).stderr


@pytest.mark.parametrize("name", ["README.md", "results.csv", "run.json"])
def test_files_that_no_run_wrote_are_never_replaced(lab, name):
    theirs = lab.write(f"out/{name}", '{"mine": 1}')
    assert "would be replaced" in lab.run("toy", status=2).stderr
    assert theirs.read_text() == '{"mine": 1}'
