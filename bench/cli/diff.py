"""`bench diff`."""

import json
from pathlib import Path

import click


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option(
    "--tolerance",
    type=float,
    metavar="SHARE",
    help="Take differences up to this share of a metric's largest value for rounding; by default 0.0001.",
)
@click.option("--shared", is_flag=True, help="Compare only the cells that both have, as after a narrowed run.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every cell that moved, in place of Markdown.")
def diff(old: Path, new: Path, tolerance: float | None, shared: bool, as_json: bool) -> None:
    """Say what changed beyond noise between two runs, or two folders of runs.

    The exit status is 1 if a cell got worse, lost its value or vanished.
    """
    from bench.core.diff import compare, page
    from bench.core.report import markdown

    found = compare.diff(old, new, tolerance, shared)
    click.echo(json.dumps(found.as_json(), indent=1) if as_json else markdown.text(page.compose(found)).rstrip())
    raise SystemExit(int(found.regressed))
