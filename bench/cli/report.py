"""`bench report`."""

from pathlib import Path
from typing import Any

import click

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=_PATH)
@click.option("--out", type=_PATH, metavar="DIR", help="Write the boards here, in a folder each if there are several.")
@click.option("--strict", is_flag=True, help="Write nothing and exit with 1 if a run lacks cells or was edited.")
def report(folders: tuple[Path, ...], **options: Any) -> None:
    """Draw the boards and plots of finished runs again; no task is rerun.

    DIR is a run's folder, or a folder of those. Shards are merged.
    """
    from bench.core import reporter

    published = reporter.report(folders, **options)
    for flaw in published.flaws:
        click.secho(f"Warning: {flaw}", fg="red", err=True)
    for folder in published.boards:
        click.echo(f"Wrote {folder / 'README.md'}")
