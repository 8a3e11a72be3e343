"""`bench run --debug`, and the command for it that a failed run prints."""

import shlex
import sys
import traceback
from bdb import BdbQuit
from collections.abc import Mapping

import click

from bench.core.authoring.debug import DebugCell
from bench.core.planning.points import split_list
from bench.core.planning.request import Request
from bench.core.report.repeat import Commands
from bench.core.results import Record, Results
from bench.core.values import parse_assignment


def debug(request: Request, text: str) -> None:
    cell = DebugCell(request, dict(parse_assignment(part, "--debug") for part in split_list(text)))
    stored = "Only the trials of tuning, which ran in workers, are" if cell.ran_trials else "Nothing is"
    click.echo(f"Computing {_spelled(cell.place)} in this process. {stored} stored.", err=True)
    if cell.confidential:
        click.secho("What the plugins print or raise is shown here, and may quote the data.", fg="yellow", err=True)
    try:
        readings = cell.run()
    except BdbQuit:
        raise SystemExit(1) from None
    except Exception as error:
        traceback.print_exception(error)
        if sys.stdin.isatty():
            import pdb

            pdb.post_mortem(error.__traceback__)
        raise SystemExit(1) from None
    for reading in readings:
        name = " ".join(filter(None, [reading.metric, _spelled(reading.at)]))
        click.echo(f"{name}: {reading.reason if reading.value is None else format(reading.value, '.9g')}")


def debug_command(results: Results, row: Record) -> str:
    place = {axis: value for axis, value in zip(results.axes, row.place, strict=True) if value}
    place |= {"metric": results.run["measures"][row.metric]["plugin"]}
    place |= {} if row.seed is None else {"seed": str(row.seed)}
    return f"{Commands(results.run).whole} --debug {shlex.quote(_spelled(place))}"


def _spelled(place: Mapping[str, object]) -> str:
    return ",".join(f"{axis}={value}" for axis, value in place.items())
