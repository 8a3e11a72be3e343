"""The user's changes to a suite: picked values, seeds and parameters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bench.core.discovery.handover import with_references
from bench.core.discovery.registry import Registry
from bench.core.domain import Domain
from bench.core.planning.points import plugin_of
from bench.core.planning.suite import SEEDS, TIMEOUT, Slice, Suite, axis_values
from bench.core.values import coerce


def pick(only: Mapping[str, object], suite: Suite, domain: Domain, registry: Registry) -> Slice:
    given = {axis: with_references(values, domain.axis(axis).objects) for axis, values in only.items()}
    return {axis: axis_values(domain, axis, values, registry, suite.domain) for axis, values in given.items()}


def adjust(
    suite: Suite, domain: Domain, picks: Slice, values: Mapping[str, Any], seeds: int | None, timeout: float | None
) -> Suite:
    return replace(
        suite,
        slices=_narrow(suite.slices, picks, domain),
        set={**suite.set, **values},
        seeds=suite.seeds if seeds is None else coerce("seeds", seeds, SEEDS),
        timeout=suite.timeout if timeout is None else coerce("timeout", timeout, TIMEOUT),
    )


def _narrow(slices: list[Slice], picks: Slice, domain: Domain) -> list[Slice]:
    """A value stays in the slices that list it, and a value that none lists joins them all.

    A point that none lists goes where its plugin is.
    """
    listed = {axis: {value for product in slices for value in product.get(axis, ())} for axis in picks}

    def belongs(axis: str, value: str, own: list[str]) -> bool:
        if value in listed[axis]:
            return value in own
        return plugin_of(value) in map(plugin_of, own) or plugin_of(value) not in map(plugin_of, listed[axis])

    def narrowed(product: Slice, everywhere: bool) -> Slice:
        result = dict(product)
        for name, picked in picks.items():
            axis = domain.axis(name)
            if name not in product and axis.default is None and listed[name]:
                continue
            own = product.get(name, [] if axis.default is None else [axis.default])
            baseline = [axis.baseline] if axis.baseline and axis.baseline in own else []
            kept = [value for value in picked if everywhere or belongs(name, value, own)]
            # A slice that leaves an axis to its default may not depend on it at all, so it is never emptied.
            result[name] = list(dict.fromkeys(baseline + kept)) or ([] if name in product else picked)
        return result

    kept = [(product, new) for product in slices if all((new := narrowed(product, False)).values())]
    if all(
        any(value in new.get(axis, ()) for old, new in kept if axis in old or not listed[axis])
        for axis in picks
        for value in picks[axis]
    ):
        return [new for _, new in kept]
    # The suite never puts these values together, but the user asked for them.
    return [narrowed(product, True) for product in slices]
