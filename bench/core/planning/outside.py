"""Installed outside plugins join the suites whose needs they fit."""

from dataclasses import replace

from bench.core.discovery.registry import Registry
from bench.core.domain import Axis, Domain
from bench.core.planning import points
from bench.core.planning.catalog import Catalog, Method
from bench.core.planning.suite import Slice, Suite

_JOINING_KINDS = ("attack", "defense", "explainer", "generator", "metric")


def candidates(suite: Suite, domain: Domain, registry: Registry, picks: Slice) -> list[tuple[Axis, str]]:
    """Plugins from other packages than the domain's, for the axes that the user has not picked."""
    home = registry.package_of_domain(suite.domain)
    axes = [domain.axis(name) for name in dict.fromkeys(name for product in suite.slices for name in product)]
    listed = {(axis, points.plugin_of(value)) for one in suite.slices for axis in one for value in one[axis]}
    return [
        (axis, plugin.name)
        for axis in axes
        if axis.kind in _JOINING_KINDS and axis.name == axis.kind and axis.name not in picks
        for plugin in registry.of_kind(axis.kind, suite.domain)
        if plugin.package != home and not plugin.reference and (axis.name, plugin.name) not in listed
    ]


def join(suite: Suite, joining: list[tuple[Axis, str]], catalog: Catalog) -> Suite:
    given = set(suite.offers).union(*(method.description.declaration.gives for method in catalog.methods.values()))
    slices = [{axis: list(values) for axis, values in product.items()} for product in suite.slices]
    for axis, name in joining:
        method = catalog.methods[axis.kind, name]
        if method.description.declaration.needs <= given:
            for product in slices:
                if axis.name in product and _belongs(method, product, catalog):
                    product[axis.name].append(name)
    return replace(suite, slices=slices)


def _belongs(method: Method, product: Slice, catalog: Catalog) -> bool:
    """A metric goes where its subject is already computed."""
    if method.plugin.kind != "metric" or method.broken:
        return True
    metrics = (catalog.methods["metric", points.plugin_of(name)] for name in product["metric"])
    subjects = {metric.description.declaration.on for metric in metrics}
    return method.description.declaration.on in subjects
