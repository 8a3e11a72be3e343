"""`bench run`."""

from pathlib import Path
from typing import Any

import click

from bench.cli import completion

_INTERRUPTED = 130


@click.command()
@click.option(
    "--suite",
    required=True,
    metavar="NAME|FILE.toml",
    shell_complete=completion.suites,
    help="An installed suite, or a suite file.",
)
@click.option(
    "--size",
    default="default",
    metavar="smoke|default|paper",
    shell_complete=completion.sizes,
    help="One of the suite's sizes.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="AXIS=A,B",
    shell_complete=completion.picks,
    help="Pick an axis's values; its baseline stays in.",
)
@click.option(
    "--set", "values", multiple=True, metavar="KEY=VALUE", help="Set a setting, or a parameter as PLUGIN.NAME."
)
@click.option("--seeds", type=int, metavar="N", help="Run the seeds 0 to N-1.")
@click.option("--jobs", type=int, metavar="N", help="Worker processes; by default one for each core, or one on a card.")
@click.option(
    "--device", default="cpu", metavar="cpu|cuda", help="Where tasks compute. Each has its own stored results."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the tasks on the workers of this Dask scheduler.")
@click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    help="Kill a task after this long. A task is one stage of one cell, such as training a model or attacking "
    "all targets; importing plugins is not counted. The default is the suite's, or an hour.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where to write: by default leaderboards/SUITE, or leaderboards/local/SUITE for a changed or partial run.",
)
@click.option(
    "--strict", is_flag=True, help="Exit with 1 if a cell is unavailable, unless the suite marks it optional."
)
@click.option("--shard", metavar="I/N", help="Run one of N parts; `bench report` merges their folders.")
@click.option("--fresh", is_flag=True, help="Compute every task again, whatever the cache holds.")
@click.option("--dry-run", is_flag=True, help="Say what is cached, what would be computed and why, and stop.")
@click.option(
    "--debug",
    "cell",
    is_flag=False,
    flag_value="",
    metavar="[AXIS=VALUE,...]",
    help="Compute one cell in this process, for a traceback or a debugger: the first that has these values, "
    "or else those of --only. Plugins' output and errors are shown, even if they quote patient data.",
)
def run(only: tuple[str, ...], values: tuple[str, ...], dry_run: bool, cell: str | None, **options: Any) -> None:
    """Run a suite and write its leaderboards.

    The exit status is 1 if a cell failed or timed out, and 2 for a wrong call or bad input.
    """
    from bench.cli.debug import debug
    from bench.cli.progress import Progress, show_preview, summarise
    from bench.core.cache.preview import preview
    from bench.core.planning.points import split_list
    from bench.core.runner import Request, run_suite
    from bench.core.values import parse_assignment

    picks: dict[str, list[str]] = {}
    for axis, listed in (parse_assignment(text, "--only") for text in only):
        picks.setdefault(axis, []).extend(split_list(listed))
    request = Request(only=picks, set=dict(parse_assignment(text, "--set") for text in values), **options)
    if dry_run:
        return show_preview(preview(request))
    if cell is not None:
        return debug(request, cell)
    try:
        with Progress() as progress:
            finished = run_suite(request, [progress])
    except KeyboardInterrupt:
        click.echo("Interrupted. Finished tasks are kept; the same command goes on from here.", err=True)
        raise SystemExit(_INTERRUPTED) from None
    summarise(finished)
    raise SystemExit(finished.exit_status)
