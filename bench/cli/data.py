"""`bench data`."""

import json

import click

from bench.cli import completion


@click.group()
def data() -> None:
    """Look at data sets."""


@data.command()
@click.argument("domain", shell_complete=completion.domains)
@click.argument("dataset", metavar="NAME|PATH", shell_complete=completion.datasets)
@click.option("--set", "options", multiple=True, metavar="OPTION=VALUE", help="Set an option of the reader.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def show(domain: str, dataset: str, options: tuple[str, ...], as_json: bool) -> None:
    """Say how a data set was understood: sizes, columns and what was dropped."""
    from bench.core.inspect_data import show_data
    from bench.core.values import parse_assignment

    facts = show_data(domain, dataset, dict(parse_assignment(text, "--set") for text in options))
    lines = (f"{name.replace('_', ' ')}: {value}" for name, value in facts.items())
    click.echo(json.dumps(facts, indent=1) if as_json else "\n".join(lines))
