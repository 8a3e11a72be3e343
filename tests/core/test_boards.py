"""What the page shows, and `bench report`."""

import io
import re
import shutil

import pytest
from matplotlib.image import imread

from bench.core.report.markdown import escape

CURVE = """
    import bench

    @bench.metric(on="model", better="higher")
    def curve(margins):
        for queries in (1, 10, 5) if margins[0] > 0.3 else (1, 5):
            yield bench.Score(queries / 10, 1, at={"points": queries})
"""


def table(page, header):
    """The first table with that column, as a row of cells for each first cell."""
    text = next(block for block in page.split("\n\n") if block.startswith("|") and header in block.split("\n")[0])
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in text.splitlines()]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[2:]}


def board(metrics, rows, more=""):
    return f'\n[[boards]]\ntitle = "Board"\nmetrics = {metrics}\nrows = {rows}\n{more}\n'


def test_ranks_follow_the_metrics_direction_and_side(lab):
    lab.install("acme", "def twin(m):\n    return m\ndef bad(m):\n    raise OSError", defense=["twin", "bad"])
    axes = 'axes = {defense = ["shift", "none"], attack = "push", budget = 0.4, metric = ["accuracy", "error", "asr"]}'
    lab.run(lab.suite(axes + board(["accuracy", "error", "asr"], ["defense"])), status=1)
    rows = table(lab.page, "accuracy")
    assert list(rows) == ["none", "shift", "bad", "twin", "smallest detectable change"]
    for column, mark in (("accuracy ↑", "▲"), ("error ↓", "▼"), ("asr ↓", "▼")):
        assert rows["shift"][column].endswith(f"{mark} (1)")
        assert rows["none"][column] == rows["twin"][column]
        assert rows["none"][column].endswith(" (2–3)")
        assert rows["bad"][column] == "failed"


def test_attacks_are_ranked_within_a_threat_model_and_one_seed_gives_no_rank(lab):
    lab.run("toy", "--only", "attack=random,push,gradient")
    cells = {name: row["asr ↑ at budget 0.4"] for name, row in table(lab.page, "asr").items()}
    assert cells["push"].endswith("▲ (1)")
    assert cells["random"].endswith("(2)")
    assert "(" not in cells["gradient"]
    lab.run("toy", "--seeds", 1)
    assert re.fullmatch(r"0\.\d+", table(lab.page, "accuracy")["shift"]["accuracy ↑"])


def test_a_transfer_that_was_not_run_does_not_borrow_the_direct_attacks_number(lab):
    suite = """
        axes = {attack = "push", budget = 0.4, metric = "asr"}
        slices = [{defense = ["none", "shift"]}, {source = "weak"}]
    """
    lab.run(lab.suite(suite + board(["asr"], ["defense"], 'columns = ["source"]')))
    rows = table(lab.page, "asr")
    assert "±" in rows["shift"]["asr ↓"]
    assert "±" in rows["none"]["asr ↓ at source weak"]
    assert rows["shift"]["asr ↓ at source weak"] == "not run"


def test_cells_that_no_board_shows_land_in_the_remainder(lab):
    axes = 'axes = {defense = ["none", "shift"], attack = "push", budget = [0.1, 1], metric = "asr"}'
    lab.run(lab.suite(axes + board(["asr"], ["defense"], "where.budget = 1.0")))
    boards, _, remainder = lab.page.partition("## Further results")
    assert boards.count(" ± ") == 2
    assert remainder.partition("## How to read")[0].count(" ± ") == 2 + 4


@pytest.mark.parametrize(("uses", "budgets"), [('"budget", ', ["0.1", "0.4"]), ("", [None])])
def test_the_remainder_needs_no_plugin_axis(lab, uses, budgets):
    domain = lab.site / "toylab" / "domain.py"
    plan = f'lambda cell: cell.task("toylab.stages:count", {uses}"metric")'
    domain.write_text(domain.read_text().replace('"model": score_model', f'"model": {plan}'))
    stages = lab.site / "toylab" / "stages.py"
    stages.write_text(stages.read_text() + "\ndef count(job):\n    return 0.125\n")
    lab.run(lab.suite('axes = {budget = [0.1, 0.4], metric = "accuracy"}'))
    assert [(row.get("budget"), row["seed"]) for row in lab.rows()] == [(budget, "") for budget in budgets]
    assert lab.page.count(" 0.125 |") == len(budgets)


def test_a_point_of_a_curve_that_some_seeds_lack_has_no_mean(lab):
    lab.install("acme", CURVE, metric=["curve"])
    lab.run(lab.suite('seeds = 8\naxes.metric = "accuracy"'))
    reached = len(lab.rows(points="10"))
    assert 0 < reached < 8
    assert {row["points"] for row in lab.rows(metric="accuracy")} == {""}
    row = table(lab.page, "curve")["none"]
    assert list(row.values())[1:] == ["0.100 ± 0.000", "0.500 ± 0.000", f"missing in {8 - reached} of 8 seeds"]


def test_user_text_stays_text_and_report_draws_the_same_files(lab):
    name = r"=$\oops$ <b>|x_.txt"
    lab.write(name, "0.5\n-0.1")
    lab.install("acme", "def wide(margins, sizes=(1, 2)):\n    return margins", defense=["wide"])
    plots = [board(["accuracy"], ["dataset"], f'kind = "{kind}"\ncolumns = ["defense"]') for kind in ("bars", "lines")]
    suite = 'summary = "<script>[a](b)"\naxes = {defense = "none", metric = "accuracy"}' + "".join(plots)
    lab.run(lab.suite(suite), "--only", f"dataset=ramp,{name}")
    assert lab.rows(dataset=f"'{name}")
    assert r"=\$\\oops\$ &lt;b&gt;\|x\_.txt" in table(lab.page, "accuracy")
    assert r"&lt;script&gt;\[a\](b)" in lab.page

    files = {path: path.read_bytes() for path in lab.out.rglob("*.*")}
    pictures = [files[lab.out / path] for path in re.findall(r"!\[.*\]\((.*)\)", lab.page)]
    assert len({imread(io.BytesIO(png)).tobytes() for png in pictures}) == 2
    assert all(imread(io.BytesIO(png)).std() > 0 for png in pictures)
    for path in (lab.out / "README.md", *lab.out.glob("plots/*")):
        path.unlink()
    shutil.rmtree(lab.cache)
    lab.bench("report", lab.folder)
    assert {path: path.read_bytes() for path in lab.out.rglob("*.*")} == files

    own = [lab.write("out/plots/mine.png", "mine"), lab.write("out/artifacts/notes.jsonl", "mine")]
    own.append(shutil.copy(lab.out / "plots" / "board.png", lab.out / "plots" / "copy.png"))
    lab.bench("report", lab.out)
    lab.run(lab.suite('axes = {defense = "none", metric = "accuracy"}'))
    assert {*lab.out.glob("plots/*"), *lab.out.glob("artifacts/notes*")} == set(own)


def test_a_plot_is_drawn_again_when_its_numbers_change(lab):
    suite = 'axes = {defense = ["none", "shift"], metric = "accuracy"}' + board(
        ["accuracy"], ["defense"], 'kind = "bars"'
    )
    pictures = []
    for by in (0.1, 0.2, 0.1):
        lab.run(lab.suite(suite), "--set", f"shift.by={by}")
        pictures.append((lab.out / "plots" / "board.png").read_bytes())
    assert pictures[0] == pictures[2] != pictures[1]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [("robust_accuracy", "robust_accuracy"), ("-0.5", "-0.5"), ("# a\n*b*", r"\# a \*b\*"), ("---", r"\---")],
)
def test_escape(text, escaped):
    assert escape(text) == escaped


def test_report_reads_resaved_results_and_refuses_damaged_ones(lab):
    assert "name the folder of a finished run" in lab.bench("report", "absent", status=2).stderr
    lab.run("toy", "--size", "smoke")
    page, text = lab.page, lab.csv.decode()
    path = lab.out / "results.csv"
    header, *lines = text.splitlines()
    path.write_bytes("\r\n".join([header, *reversed(lines), ""]).encode("utf-8-sig"))
    lab.bench("report", lab.out)
    assert lab.page == page
    path.write_text(text.replace(lab.rows()[0]["value"], "0.999"))
    lab.bench("report", lab.out)
    assert "results.csv was edited after the run" in lab.page
    for damaged, message in [
        (text.replace(",", ";"), "the first line should be"),
        (text.replace(",ok,", ",fine,"), "line 2"),
        ("\n".join([header, *lines[1:]]), "4 distinct rows"),
        ("\n".join([header, lines[1], *lines[1:]]), "4 distinct rows"),
    ]:
        path.write_text(damaged)
        assert message in lab.bench("report", lab.out, status=2).stderr
    for damaged, message in [("[", "not as bench wrote it"), ('{"format": 2}', "reads format 1")]:
        lab.write("out/run.json", damaged)
        assert message in lab.bench("report", lab.out, status=2).stderr
