"""Every built-in plugin, and every package that `bench new` writes, passes `bench check`.

Plugins that need published data or weights are left to `bench check trustbench`, which takes a while.
"""

import pytest

from bench.core.authoring.check import check_plugins
from bench.core.discovery.registry import Registry
from tests.core.conftest import lab as lab


@pytest.mark.parametrize("domain", ["graph", "iqa", "ehr"])
def test_built_ins_and_templates_keep_their_contracts(lab, domain):
    kinds = sorted({plugin.kind for plugin in Registry().plugins if plugin.domain == domain})
    for kind in kinds:
        lab.bench("new", domain, kind, f"my-{kind}")
        lab.install_project(f"my-{kind}")
    registry = Registry()
    # The suites' own tests plan and run them.
    plugins = [
        one for one in registry.plugins if one.domain == domain and (one.kind, one.package) != ("suite", "trustbench")
    ]
    findings = list(check_plugins(plugins, registry, {}))
    assert [str(one) for one in findings if one.status not in ("ok", "unavailable")] == []
    assert (
        sorted(one.plugin.kind for one in findings if one.plugin.package != "trustbench" and one.status == "ok")
        == kinds
    )
