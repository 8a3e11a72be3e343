"""`bench check`."""

import click

from bench.cli import completion


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=completion.plugins)
@click.option("--domain", shell_complete=completion.domains, help="Only plugins of this domain.")
@click.option("--kind", shell_complete=completion.kinds, help="Only plugins of this kind.")
@click.option("--set", "values", multiple=True, metavar="PARAMETER=VALUE", help="Set a parameter of the plugin.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Allow each task this long.")
def check(
    names: tuple[str, ...], domain: str | None, kind: str | None, values: tuple[str, ...], timeout: float | None
) -> None:
    """Hold plugins against their contracts on tiny data.

    NAME is a plugin's name, DOMAIN.KIND.NAME, a package's name for all its plugins, or FILE.py:FUNCTION with --domain
    and --kind. The exit status is 1 if one failed or could not be checked.
    """
    from bench.core.authoring.check import check_plugins
    from bench.core.authoring.naming import plugins_named
    from bench.core.discovery.registry import Registry
    from bench.core.task import Status
    from bench.core.values import parse_assignment

    registry = Registry()
    plugins = {plugin: None for name in names for plugin in plugins_named(registry, name, domain, kind)}
    passed = 0
    for finding in check_plugins(plugins, registry, dict(parse_assignment(text, "--set") for text in values), timeout):
        passed += finding.status is Status.OK
        click.secho(str(finding), fg=None if finding.status is Status.OK else "red")
    if len(plugins) > 1:
        click.echo(f"{passed} of {len(plugins)} passed.")
    raise SystemExit(passed < len(plugins))
