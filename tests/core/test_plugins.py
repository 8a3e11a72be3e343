"""Installing a package is all it takes; listing and help import none of it."""

import json

import pytest

CLIP = '''
    import bench

    def clip(margins, floor=0.0):
        """Raises margins to a floor."""
        return margins.clip(floor)

    @bench.declare(needs="pixels")
    def blur(margins):
        return margins

    @bench.metric(on="model", better="higher")
    def least(margins):
        return margins.min()

    def other():
        return [1.0]
'''


def test_outside_plugins_join_where_they_fit_and_only_their_cells_are_computed(lab):
    lab.run("toy", "--size", "smoke")
    before = lab.rows()
    lab.install("acme", CLIP, defense=["clip", "blur"], metric=["least"], dataset=["other"])
    lab.run("toy", "--size", "smoke")
    assert set(lab.statuses("defense")) == {"none", "shift", "clip"}
    assert set(lab.statuses("dataset")) == {"ramp"}
    assert [row for row in lab.rows(metric="accuracy") if row["defense"] != "clip"] == before
    assert lab.facts["cells"] == {"computed": 2 + 3 * 2, "reused": 4}
    assert "least ↑" in lab.page.partition("## Further results")[2]


def test_list_gives_every_plugin_with_its_summary(lab):
    lab.install("acme", CLIP, defense=["clip"])
    entries = json.loads(lab.bench("list", "defense", "--json").stdout)
    assert {entry["kind"] for entry in entries} == {"defense"}
    clip = {"domain": "toy", "kind": "defense", "name": "clip", "package": "acme"}
    assert clip | {"summary": "Raises margins to a floor.", "available": True} in entries
    lab.install("acme", CLIP.replace("Raises", "Lifts"), defense=["clip"])
    listing = lab.bench("list").stdout
    assert "Margins under attack." in listing
    assert "Lifts margins to a floor." in listing
    assert "did you mean 'defense'" in lab.bench("list", "defence", status=2).stderr


@pytest.mark.parametrize(
    ("source", "error"),
    [("import no_such_library", "No module named 'no_such_library'"), ("def smash(:", "SyntaxError")],
)
def test_a_plugin_that_cannot_be_imported_costs_only_its_cells(lab, source, error):
    lab.install("acme", source, attack=["smash"])
    entries = json.loads(lab.bench("list", "attack", "--json").stdout)
    assert [entry["available"] for entry in entries if entry["package"] == "acme"] == [False]
    lab.run(lab.suite('seeds = 1\naxes.metric = "accuracy"'))
    errors = lab.run("toy", "--seeds", 1, status=1).stderr
    assert errors.startswith("failed: attack 'smash' from package acme: it cannot be imported")
    assert error in errors
    assert lab.statuses("attack", metric="asr") == {"random": {"ok"}, "push": {"ok"}, "smash": {"failed"}}


def test_a_missing_extra_is_unavailable_and_says_how_to_get_it(lab):
    lab.write("site-packages/acme.py", "import no_such_library")
    lab.register("acme", {"toy.defense": {"heavy": "acme:heavy [gpu]"}})
    with (lab.site / "acme-1.0.dist-info" / "METADATA").open("a") as file:
        for line in ("no-such-library>=2; extra == 'gpu'", 'acme[base]; extra == "gpu"', "numpy; extra == 'base'"):
            print("Requires-Dist:", line, file=file)
    lab.run("toy", "--size", "smoke")
    assert lab.statuses("defense")["heavy"] == {"unavailable"}
    assert lab.rows(defense="heavy")[0]["reason"].endswith("acme[gpu], run pip install 'no-such-library>=2' numpy")


def test_a_domains_own_board_is_left_out_where_its_metric_lacks_an_extra(lab):
    domain = lab.site / "toylab" / "domain.py"
    domain.write_text(domain.read_text().replace("    describe=", '    boards={"own": "board:own"},\n    describe='))
    lab.write("site-packages/board.py", "def own(cells, board):\n    cells.select(board.metrics)[0].place['defense']")
    lab.write("site-packages/acme.py", "import no_such_library")
    lab.register("acme", {"toy.metric": {"heavy": "acme:heavy [gpu]", "heavier": "acme:heavier [gpu]"}})
    suite = lab.suite('axes.metric = ["heavy"]\nboards = [{title = "Own", kind = "own", metrics = ["heavy"]}]')
    assert "from package acme, and 1 more: no_such_library is missing" in lab.run(suite, status=1).stderr
    assert "pip install" in lab.page


def test_list_sees_libraries_that_are_imported_later(lab):
    lab.write("site-packages/acme/__init__.py", "def light(margins): ...")
    lab.write("site-packages/acme/late.py", "REQUIRES = ['no_such_library']\ndef late(margins): ...")
    points = {"light": "acme:light [base]", "heavy": "acme:light [gpu]", "late": "acme.late:late"}
    lab.register("acme", {"toy.defense": points})
    with (lab.site / "acme-1.0.dist-info" / "METADATA").open("a") as file:
        file.write("Requires-Dist: no-such-library; extra == 'gpu'\nRequires-Dist: numpy; extra == 'base'\n")
    entries = json.loads(lab.bench("list", "defense", "--json").stdout)
    assert [entry["name"] for entry in entries if entry["package"] == "acme" and entry["available"]] == ["light"]


def test_two_plugins_of_one_name_are_an_error_but_two_kinds_may_share_one(lab):
    lab.install("acme", "def random(margins, rate=1):\n    return margins", defense=["random"])
    lab.run("toy", "--seeds", 1, "--set", "defense.random.rate=2")
    assert lab.rows(defense="random", attack="random")
    assert (
        "write attack.random.rate or defense.random.rate" in lab.run("toy", "--set", "random.rate=2", status=2).stderr
    )
    lab.install("rival", "", attack=["random"])
    assert "taken by the packages rival and toylab; rename" in lab.run("toy", status=2).stderr


def test_two_metrics_cannot_give_one_measure(lab):
    lab.install("acme", CLIP.replace("least", "margin"), metric=["margin"])
    assert "both give 'margin'" in lab.run("toy", status=2).stderr


def test_an_outside_command_is_listed_and_imported_only_to_run(lab):
    source = '''
        import click
        open("imported", "w").close()

        @click.command()
        def hello():
            """Say hello."""
            click.echo("hello there")
    '''
    assert "Say hello." not in lab.bench("--help").stdout
    lab.write("site-packages/greeter.py", source)
    lab.register("greeter", {"commands": {"hello": "greeter:hello", "broken": "no_such_module:main"}})
    assert "Say hello." in lab.bench("--help").stdout
    assert not (lab.folder / "imported").exists()
    assert lab.bench("hello").stdout == "hello there\n"
    assert "cannot be imported" in lab.bench("broken", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("--help", 0), ("--version", 0), ("list", 0), ("run --help", 0), ("run --jobs many", 2)],
)
def test_help_and_listing_import_no_plugin_or_heavy_library(lab, arguments, status):
    log = lab.python("-X", "importtime", "-m", "bench", *arguments.split(), status=status).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "pandas", "scipy", "matplotlib", "toylab", "bench.plugins"}


def test_a_run_imports_plugins_in_workers_only(lab):
    script = """import bench, sys
bench.run("toy", size="smoke", jobs=1)
print(sorted({"toylab.domain", "toylab.methods", "toylab.stages", "torch"} & set(sys.modules)))"""
    assert lab.python(lab.write("script.py", script)).stdout == "['toylab.domain']\n"
