"""What is installed, from entry points alone: nothing is imported until it is loaded."""

import pkgutil
from collections import defaultdict
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bench.core.discovery.extras import install_hint
from bench.core.discovery.source import Sources
from bench.core.errors import BenchError, Unavailable, UsageError, unknown

if TYPE_CHECKING:
    from bench.core.domain import Axis, Domain

KINDS = ("attack", "dataset", "defense", "explainer", "generator", "metric", "model", "suite")


class Plugin(NamedTuple):
    """An entry point in the group `bench.<domain>.<kind>`.

    A suite's `target` is the package that holds `<name>.toml`; any other is `module:function`.
    `extras` are those of its package that it needs, named as in `module:function [extra]`.
    A plain function has no entry point: `reference` is how the user named it, and `package` where it is from.
    """

    domain: str
    kind: str
    name: str
    package: str
    target: str
    extras: tuple[str, ...] = ()
    reference: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} from {'' if self.reference else 'package '}{self.package}"

    def load(self) -> Any:
        try:
            return pkgutil.resolve_name(self.target)
        except ModuleNotFoundError as error:
            hint = install_hint(self.package, self.extras) if self.extras else "install it"
            raise Unavailable(f"{self}: {error.name} is missing; {hint}") from error

    def suite_file(self) -> Path:
        spec = Sources().spec(self.target)
        if not (spec and spec.submodule_search_locations):
            raise UsageError(f"{self}: {self.target} is not a package, so it cannot hold {self.name}.toml")
        return Path(next(iter(spec.submodule_search_locations)), f"{self.name}.toml")


class Registry:
    """A snapshot of the installed entry points."""

    def __init__(self) -> None:
        self._groups: dict[str, list[metadata.EntryPoint]] = defaultdict(list)
        packages: set[str] = set()
        self.plugins: list[Plugin] = []
        for distribution in metadata.distributions():
            points = [point for point in distribution.entry_points if point.group.startswith("bench.")]
            # A package that lies on the path twice counts once, as it does for `import`.
            if not points or (package := distribution.name) in packages:
                continue
            packages.add(package)
            for point in points:
                self._groups[point.group].append(point)
                domain, _, kind = point.group.removeprefix("bench.").partition(".")
                if kind in KINDS:
                    target = point.value.partition("[")[0].replace(" ", "")
                    self.plugins.append(Plugin(domain, kind, point.name, package, target, tuple(point.extras)))
        self.plugins.sort()

    def group(self, name: str) -> list[metadata.EntryPoint]:
        return self._groups[name]

    def of_kind(self, kind: str, domain: str | None = None) -> list[Plugin]:
        return [plugin for plugin in self.plugins if plugin.kind == kind and domain in (None, plugin.domain)]

    def find(self, kind: str, name: str, domain: str | None = None) -> Plugin:
        candidates = self.of_kind(kind, domain)
        found = [plugin for plugin in candidates if plugin.name == name]
        if not found:
            raise unknown(kind, name, {plugin.name for plugin in candidates})
        if len(found) > 1:
            raise UsageError(
                f"the {kind} name {name!r} is taken by the packages {' and '.join(p.package for p in found)}; "
                "rename the entry point in one of them and reinstall it, or uninstall it"
            )
        return found[0]

    def for_value(self, domain: str, axis: "Axis", value: str) -> Plugin:
        """The plugin of that name, or else the axis's reader of paths."""
        installed = any(plugin.name == value for plugin in self.of_kind(axis.kind, domain))
        return self.find(axis.kind, value if installed else axis.reader or value, domain)

    def domain(self, name: str) -> "Domain":
        points = self.group("bench.domains")
        found = [point for point in points if point.name == name]
        if not found:
            raise unknown("domain", name, {point.name for point in points})
        if len(found) > 1:
            raise UsageError(f"the domain {name!r} is declared by {' and '.join(point.value for point in found)}")
        try:
            domain: Domain = found[0].load()
        except Exception as error:
            raise BenchError(f"the domain {name!r} ({found[0].value}) cannot be imported: {error!r}") from error
        return domain

    def package_of_domain(self, name: str) -> str:
        return next(point.dist.name for point in self.group("bench.domains") if point.name == name and point.dist)
