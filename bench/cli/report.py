"""`bench report`."""

from pathlib import Path

import click


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
def report(folders: tuple[Path, ...]) -> None:
    """Draw the boards and plots of finished runs again; no task is rerun."""
    from bench.core.report import publish

    for folder in folders:
        runs = [] if (folder / "run.json").exists() else sorted(path.parent for path in folder.glob("*/run.json"))
        for run in runs or [folder]:
            click.echo(f"Wrote {publish.report(run)}")
