"""`bench new`."""

import click

from bench.cli import completion


@click.command()
@click.argument("domain", shell_complete=completion.domains)
@click.argument("kind", shell_complete=completion.kinds)
@click.argument("name")
def new(domain: str, kind: str, name: str) -> None:
    """Write a small working plugin package, with its test, into ./NAME.

    For example: bench new graph defense my-filter
    """
    from bench.core.authoring.scaffold import new_plugin

    made = new_plugin(domain, kind, name)
    click.echo(f"Wrote {made.folder}/. Your {kind} is in {made.source}. Next:\n")
    click.echo(f"  pip install --editable ./{made.folder}\n  bench check {name}\n  {made.run}")
