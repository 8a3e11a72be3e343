"""Users' text in Markdown, LaTeX and commands, and that a cell's command gives that cell."""

import html
import json
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

import bench
from bench.core.report import latex, markdown
from bench.core.report.blocks import Bullets, Command, Fold, Heading, Paragraph, Table

NAMES = [
    *("a|b", "<script>x</script>", "=1+1", "[a](b)", "*a* _b_ `c` ~~d~~", "1. one", "- a", "# a #", "> a", "a\\|"),
    *("$x$ &amp; 50%", "\\input{/a}^^5c", "--seeds -1", "![a](b)", "α ≤ Δ, é"),
]
SUITE = """
    seeds = 3
    axes = {defense = ["none", "shift"], attack = "push", budget = [0.1, 0.4], metric = ["accuracy", "asr"]}
    slices = [{}, {source = "weak", metric = "asr"}, {model = ["plain", "weak"], metric = "spread"}]
"""


@pytest.mark.parametrize("name", NAMES)
def test_markdown_shows_a_name_as_it_is(name):
    table = Table([name, "b"], [[name, "1"]])
    page = [Heading(name), Paragraph(name), Bullets([(name, name)]), Fold(name, [table]), Command(f"```\n{name}")]
    shown = MarkdownIt().enable(["table", "strikethrough"]).render(markdown.text(page))
    allowed = {"h2", "p", "ul", "li", "strong", "details", "summary", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", shown)) == allowed | {"pre", "code"}
    texts = [html.unescape(text).strip("`\n ") for text in re.split("<.*?>", shown)]
    assert texts.count(name) == 8


def test_a_long_page_links_to_its_sections():
    page = [Heading(text) for text in ("Does it help?", "a_b, c", "Twice", "Twice", "End")]
    links = re.findall(r"\]\((#.*?)\)", markdown.render(page)["README.md"].decode())
    assert links == ["#does-it-help", "#a_b-c", "#twice", "#twice-1", "#end"]


def test_only_a_table_wider_than_githubs_page_has_its_columns_held_open():
    def header(columns):
        table = Table(["name", *["x ↑"] * columns], [["a", *["0.50 ± 0.10"] * columns]])
        return markdown.text([table]).split("|")[2].strip(" ")

    assert header(3) == "x ↑"
    assert header(9) == "\N{FIGURE SPACE}" * 8 + "x\N{NO-BREAK SPACE}↑"


def test_latex_spells_signs_and_disarms_commands():
    assert latex.escape("-0.5 ± 0.1 ▲ (1–3)") == r"$-$0.5 $\pm$ 0.1 $\blacktriangle$ (1--3)"
    assert latex.escape("\\input{a_b}|50% --x") == r"\textbackslash{}input\{a\_b\}$|$50\% -{}-x"
    long = latex.floats(Table(["a", "b"], [[f"r{n}", "1"] for n in range(80)], 1, ["end", "2"]), "Long", "long")
    assert (long.count(r"\begin{table}"), long.count(r"& 1 \\"), long.count("end & 2")) == (2, 80, 1)
    wide = latex.floats(Table(["a", *"bcdefghi"], [["r", *"12345678"]]), "Wide", "wide")
    assert re.findall(r"^r & (.*) \\\\$", wide, re.MULTILINE) == ["1 & 2 & 3 & 4", "5 & 6 & 7 & 8"]


@pytest.mark.skipif(not all(map(shutil.which, ("pdflatex", "pdftotext"))), reason="needs pdflatex and pdftotext")
def test_latex_compiles_with_any_name(tmp_path):
    tables = [latex.floats(Table([name, f"{name} at {name}"], [[name, name]] * 2), name, name) for name in NAMES]
    (tmp_path / "t.tex").write_text(latex.document(tables, "All."), "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "t.tex"], cwd=tmp_path, check=True)
    text = subprocess.run(["pdftotext", "t.pdf", "-"], cwd=tmp_path, capture_output=True, encoding="utf-8").stdout
    assert all(text.count(name) >= 5 for name in ("a|b", "<script>x</script>", "=1+1", "[a](b)", "\\input{/a}"))


def numbers(lab):
    page = next(bench.report(lab.out).site.parent.glob("*/index.html")).read_text("utf-8")
    return list(json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])["numbers"].values())


def repeat(lab, number):
    """Runs the number's command with the words that a shell makes of it."""
    printed = subprocess.run(["sh", "-c", f"printf '%s\\0' {number['command']}"], capture_output=True, check=True)
    program, *words = printed.stdout.decode().split("\0")[:-1]
    assert program == "bench"
    lab.out = lab.folder / "again"
    lab.bench(*words, "--jobs", 1, "--out", lab.out)
    place = {axis: f"'{value}" if value.startswith("=") else value for axis, value in number["place"].items()}
    values = [float(row["value"]) for row in lab.rows(metric=number["metric"], **place)]
    assert values == [value for _, value, *_ in number["seeds"]]
    return len(lab.rows())


def test_each_numbers_command_gives_that_number_and_little_else(lab):
    name = "=it's $(touch hit) `touch hit`; a|b.txt"
    lab.write(name, "9\n0.5\n-0.1\n0.2")
    lab.install("acme", "def scale(margins, by=(1.0,), on=False):\n    return margins * by[0] - on", defense=["scale"])
    bench.run(
        lab.suite(SUITE, "my suite"),
        only={"dataset": ["ramp", name], "defense": ["scale"], "budget": 0.4},
        set={"points": 30, "file.skip": 1, "scale.by": (0.5, 2), "defense.scale.on": True},
        seeds=2,
        jobs=1,
        out=lab.out,
    )
    rows, found = len(lab.rows()), numbers(lab)
    assert len(found) == rows / 2
    assert all(repeat(lab, number) < rows / 2 for number in found[::3])
    assert not (lab.folder / "hit").exists()


def test_a_picked_axis_that_a_stage_gathers_over_is_not_narrowed(lab):
    lab.run(lab.suite('seeds = 2\naxes.metric = ["accuracy", "spread"]'), "--only", "model=weak,plain")
    spread = next(number for number in numbers(lab) if number["metric"] == "spread")
    assert spread["mean"] < 0
    repeat(lab, spread)


def test_commands_name_plain_functions_and_points_of_grids(lab):
    lab.write("own.py", "def scale(margins, by=1.0, less=0.0):\n    return margins * by - less")
    picks = "defense=own.py:scale(by=2.0,less=0.5),shift(by=0.1)"
    lab.run("toy", "--size", "smoke", "--only", picks)
    found = numbers(lab)
    assert {number["place"]["defense"] for number in found} == {"none", "scale(by=2.0, less=0.5)", "shift(by=0.1)"}
    assert all(repeat(lab, number) <= 4 for number in found)
    assert "'defense=own.py:scale(by=2.0, less=0.5),shift(by=0.1)'" in (lab.folder / "out/README.md").read_text("utf-8")
    bench.run("toy", size="smoke", only={"defense": {"half": lambda margins: margins / 2}}, jobs=1, out=lab.out)
    assert "half came from a Python session" in lab.page
