"""How the making of two runs differs, from their run.json."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Run = Mapping[str, Any]
PROTOCOL = ("suite", "setting", "parameter", "data", "measure")
"""The topics that change what a number means. The others (code, version, hardware) should leave it as it is."""
_ABSENT = "absent"
_CHECKSUM_DIGITS = 12


class Difference(NamedTuple):
    topic: str
    name: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.name} ({self.topic}) {self.old} → {self.new}"


def differences(old: Run, new: Run) -> list[Difference]:
    """A plugin or measure that only one run has shows in its cells, not here."""
    found = [
        *_compare("suite", old["suite"], new["suite"], ("name", "size", "seeds", "offers")),
        *_compare("setting", old["settings"], new["settings"]),
    ]
    for axis in sorted(old.get("tuning", {}).keys() & new.get("tuning", {}).keys()):
        search = ("metric", "trials", "at")
        found += _compare("setting", old["tuning"][axis], new["tuning"][axis], search, f"tune.{axis}")
    for name in [name for name in old["measures"] if name in new["measures"]]:
        found += _compare("measure", old["measures"][name], new["measures"][name], ("better", "range", "side"), name)
    for kind, plugins in old["plugins"].items():
        for name in [name for name in plugins if name in new["plugins"].get(kind, {})]:
            found += plugin_differences(f"{kind} {name}", plugins[name], new["plugins"][kind][name])
    found += _compare("version", old["versions"], new["versions"], old["versions"].keys() & new["versions"].keys())
    machine = old["hardware"].keys() & new["hardware"].keys() & {"system", "processor", "threads", "device", "card"}
    found += _compare("hardware", old["hardware"], new["hardware"], machine)
    return sorted(found, key=lambda one: one.topic not in PROTOCOL)


def plugin_differences(name: str, old: Run, new: Run) -> list[Difference]:
    checksums = _compare("data", old["files"], new["files"], owner=name) + _compare("code", old, new, ("code",), name)
    return [
        *_compare("parameter", old["parameters"], new["parameters"], owner=name),
        *_compare("parameter", old, new, ("threat", "control"), name),
        *(one._replace(old=one.old[:_CHECKSUM_DIGITS], new=one.new[:_CHECKSUM_DIGITS]) for one in checksums),
    ]


def _compare(topic: str, old: Run, new: Run, keys: Any = None, owner: str = "") -> list[Difference]:
    return [
        Difference(topic, f"{owner}: {key}" if owner else key, str(old.get(key, _ABSENT)), str(new.get(key, _ABSENT)))
        for key in sorted({*old, *new} if keys is None else keys)
        if old.get(key, _ABSENT) != new.get(key, _ABSENT)
    ]
