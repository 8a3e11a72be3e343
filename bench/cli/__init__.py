"""The `bench` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import gc
from importlib.metadata import EntryPoint
from typing import Any

import click
from click.shell_completion import CompletionItem

from bench.cli.cache import cache
from bench.cli.check import check
from bench.cli.data import data
from bench.cli.diff import diff
from bench.cli.listing import list_command
from bench.cli.new import new
from bench.cli.report import report
from bench.cli.run import run
from bench.core.discovery.registry import Registry
from bench.core.discovery.source import Sources
from bench.core.errors import BenchError, UsageError


class _Commands(click.Group):
    """Adds the entry points in `bench.commands`, and imports one only to run it."""

    @property
    def _installed(self) -> dict[str, EntryPoint]:
        return {point.name: point for point in Registry().group("bench.commands") if point.name not in self.commands}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *sorted(self._installed)]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in self.commands or name not in self._installed:
            return self.commands.get(name)
        try:
            command: click.Command = self._installed[name].load()
        except Exception as error:
            raise click.ClickException(f"the command {name!r} cannot be imported: {error}") from error
        return command

    def _summaries(self) -> list[tuple[str, str]]:
        sources = Sources()
        own = [(name, command.get_short_help_str(80)) for name, command in self.commands.items()]
        return own + [(name, sources.summary(p.module, p.attr)) for name, p in sorted(self._installed.items())]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(self._summaries())

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        commands = [CompletionItem(name, help=text) for name, text in self._summaries() if name.startswith(incomplete)]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BenchError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(
    cls=_Commands,
    commands=[run, list_command, report, diff, data, new, check, cache],
    context_settings={"max_content_width": 110},
)
@click.help_option("-h", "--help")
@click.version_option(package_name="trustbench")
def main() -> None:
    """Benchmark attacks, defenses, explainers and generators under fixed seeds and counted queries."""
    # Plans and syntax trees are many small objects without cycles, which the collector would walk again and again.
    gc.set_threshold(50_000)
