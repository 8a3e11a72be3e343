"""A benchmark harness for trustworthy machine learning."""

from typing import TYPE_CHECKING

from bench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from bench.api import check as check
    from bench.api import diff as diff
    from bench.api import report as report
    from bench.api import run as run
    from bench.core.data import DataFile as DataFile
    from bench.core.declare import Measure as Measure
    from bench.core.declare import Score as Score
    from bench.core.declare import declare as declare
    from bench.core.declare import metric as metric
    from bench.core.discovery.listing import list_plugins as list_plugins
    from bench.core.errors import ContractError as ContractError
    from bench.core.errors import NotApplicable as NotApplicable
    from bench.core.errors import Unavailable as Unavailable
    from bench.core.errors import UsageError as UsageError
    from bench.core.hooks import hookimpl as hookimpl
    from bench.core.oracle import Oracle as Oracle
else:
    __getattr__, __dir__ = lazy_exports(__name__)
