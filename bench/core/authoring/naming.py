"""Which plugins a user's words stand for."""

from bench.core.discovery import functions
from bench.core.discovery.registry import KINDS, Plugin, Registry
from bench.core.errors import UsageError, unknown


def plugins_named(registry: Registry, name: str, domain: str | None = None, kind: str | None = None) -> list[Plugin]:
    """By `[[domain.]kind.]name`, by the name of their package, or as `file.py:function` with a domain and a kind."""
    if domain:
        registry.domain(domain)
    if kind and kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    if functions.is_reference(name):
        if not (domain and kind):
            raise UsageError("a plain function needs its domain and kind, as in --domain graph --kind defense")
        name = functions.adopt(registry, domain, kind, name)
    candidates = [one for one in registry.plugins if domain in (None, one.domain) and kind in (None, one.kind)]
    found = [one for one in candidates if f".{one.domain}.{one.kind}.{one.name}".endswith(f".{name}")]
    found = found or [one for one in candidates if one.package == name]
    if not found:
        error = unknown("plugin", name.rpartition(".")[2], {one.name for one in candidates})
        raise UsageError(f"{str(error).partition(' Valid:')[0]} A new one needs a pip install first.")
    return [registry.find(one.kind, one.name, one.domain) for one in found]
