"""`bench cache`."""

import json

import click


@click.group(invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Show and prune the store of finished tasks."""
    if not context.invoked_subcommand:
        context.invoke(show)


@cache.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def show(as_json: bool) -> None:
    """Say where the cache is, and what takes up room in it."""
    from rich.filesize import decimal
    from tabulate import tabulate

    from bench.core.cache.inventory import inventory

    facts = inventory()
    if as_json:
        click.echo(json.dumps(facts, indent=1))
        return
    click.echo(facts["folder"])
    for name, label in (("store", "Store"), ("prunable", "Of that, to prune"), ("downloads", "Downloads")):
        click.echo(f"{label}: {facts[name]['files']:,} files, {decimal(facts[name]['bytes'])}")
    if rows := [(one["suite"], one["tasks"], decimal(one["bytes"]), one["used"]) for one in facts["suites"]]:
        click.echo("\n" + tabulate(rows, ("suite", "tasks", "size", "last used"), intfmt=","))


@cache.command()
@click.option("--older-than", "days", default=30.0, metavar="DAYS", help="Keep what was used since; by default 30.")
@click.option("--all", "everything", is_flag=True, help="Remove every result. A run that is under way then stops.")
@click.option("--dry-run", is_flag=True, help="Count, and remove nothing.")
def prune(days: float, everything: bool, dry_run: bool) -> None:
    """Remove results that no recent run has used.

    So go those that a later run of the same command has replaced, as after an edit. Downloads stay.
    """
    from rich.filesize import decimal

    from bench.core.cache import inventory

    amount = inventory.prune(0 if everything else days, dry_run)
    click.echo(f"{'Would remove' if dry_run else 'Removed'} {amount.files:,} files, {decimal(amount.bytes)}.")
