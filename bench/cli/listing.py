"""`bench list`."""

import json
import shutil
import sys

import click

from bench.cli import completion


@click.command("list")
@click.argument("kind", required=False, shell_complete=completion.kinds)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def list_command(kind: str | None, as_json: bool) -> None:
    """List the installed plugins, or those of one KIND, such as defense or suite."""
    from bench.core.discovery.listing import list_plugins

    entries = list_plugins(kind)
    if as_json:
        click.echo(json.dumps(entries, indent=1))
        return
    rows = [("domain", "kind", "name", "package", "summary")] + [
        (e["domain"], e["kind"], e["name"], e["package"], ("" if e["available"] else "(unavailable) ") + e["summary"])
        for e in entries
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    limit = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    click.echo("\n".join("  ".join(map(str.ljust, row, widths))[:limit].rstrip() for row in rows))
