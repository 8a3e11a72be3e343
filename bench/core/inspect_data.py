"""How a data set was understood."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from bench.core.discovery.registry import Registry
from bench.core.errors import BenchError, UsageError
from bench.core.lookup import load_plugin
from bench.core.values import as_json


def load_dataset(domain: str, dataset: object, options: Mapping[str, Any] | None = None) -> Any:
    """Call the data set plugin that a name or a path stands for, in this process."""
    loaded = load_plugin(domain, "dataset", dataset)
    read = loaded.bound(options)
    try:
        return read()
    except BenchError:
        raise
    except Exception as error:
        cause = type(error).__name__ + ("" if Registry().domain(domain).confidential else f": {error}")
        blame = UsageError if loaded.path else BenchError
        raise blame(f"{loaded.plugin or 'the function'} cannot read {loaded.path or 'its data'}: {cause}") from error


def show_data(domain: str, dataset: object, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Sizes, columns and what was dropped, as the domain reports them."""
    loaded = load_dataset(domain, dataset, options)
    describe = Registry().domain(domain).describe
    return as_json(dict(pkgutil.resolve_name(describe)(loaded))) if describe else {}
