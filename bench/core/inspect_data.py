"""How a data set was understood."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from bench.core.discovery.describe import checked_options
from bench.core.discovery.registry import Registry
from bench.core.errors import BenchError, UsageError
from bench.core.planning.suite import axis_values
from bench.core.values import as_json


def load_dataset(domain_name: str, dataset: object, options: Mapping[str, Any] | None = None) -> Any:
    """Call the data set plugin that a name or a path stands for, in this process."""
    registry = Registry()
    domain = registry.domain(domain_name)
    (name,) = axis_values(domain, "dataset", dataset, registry, domain_name)
    plugin = registry.for_value(domain_name, domain.axis("dataset"), name)
    function = plugin.load()
    given = ({} if plugin.name == name else {"path": name}) | checked_options(function, options or {})
    try:
        return function(**given)
    except BenchError:
        raise
    except Exception as error:
        cause = type(error).__name__ if domain.confidential else f"{type(error).__name__}: {error}"
        blame = BenchError if plugin.name == name else UsageError
        raise blame(f"{plugin} cannot read {name}: {cause}") from error


def show_data(domain: str, dataset: object, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Sizes, columns and what was dropped, as the domain reports them."""
    loaded = load_dataset(domain, dataset, options)
    describe = Registry().domain(domain).describe
    return as_json(dict(pkgutil.resolve_name(describe)(loaded))) if describe else {}
