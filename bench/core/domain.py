"""What a domain tells the core. Its module must import quickly: no torch, no plugin."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bench.core.errors import UsageError, unknown

if TYPE_CHECKING:
    from bench.core.cell import Cell, Step


@dataclass(frozen=True)
class Axis:
    """One dimension of a suite's product, and one column of results.csv.

    Args:
        kind: The kind of plugin that its values name; empty for plain values such as budgets.
        baseline: The value that others are tested against, which `--only` always keeps.
        default: Its value where a suite lists none. Without one, a suite must list some.
        parse: Gives a plain value's one spelling, or raises `ValueError`.
        reader: The plugin that reads a value which is a path; it is called with `path=`.
        objects: `module:function` that turns an object given to `bench.run` into a name and a plugin.
    """

    name: str
    kind: str = ""
    baseline: str = ""
    default: str | None = None
    parse: Callable[[str], str] = str
    reader: str = ""
    objects: str = ""


@dataclass(frozen=True)
class Setting:
    """A number or switch of the protocol that belongs to no plugin, such as the count of targets."""

    default: Any
    range: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Domain:
    """Named by an entry point in the group `bench.domains`.

    Args:
        subjects: For each thing that a metric can be `on`, the function that plans the task which
            scores it, and through it every earlier stage.
        boards: Further kinds of board, as `module:function`.
        describe: `module:function` that turns a loaded data set into facts for `bench data show`.
        validation: What methods can be tuned on, such as "validation nodes". With it, `subjects` must
            keep the test data from every cell that is `validating`.
        confidential: Keep plugins' output and exception texts, which may quote data, out of logs.
        checks: The package that holds `checks.toml`, the suite of tiny cells that `bench check` runs.
        templates: The package that holds `<kind>.py` and `suite.toml`, which `bench new` starts from.
        devices: For each device besides the CPU that its stages can use, a `module:function` that returns
            the card's name or raises, as in `{"cuda": "torch.cuda:get_device_name"}`. It runs in a worker.
    """

    axes: tuple[Axis, ...]
    subjects: Mapping[str, Callable[["Cell"], "Step"]]
    settings: Mapping[str, Setting] = field(default_factory=dict)
    boards: Mapping[str, str] = field(default_factory=dict)
    describe: str = ""
    validation: str = ""
    confidential: bool = False
    checks: str = ""
    templates: str = ""
    devices: Mapping[str, str] = field(default_factory=dict)

    def check_device(self, device: str) -> None:
        """For a one-off job, which computes in this process."""
        if device not in ("cpu", *self.devices):
            raise unknown("device", device, ("cpu", *self.devices))
        if device != "cpu":
            try:
                pkgutil.resolve_name(self.devices[device])()
            except Exception as error:
                raise UsageError(f"no {device} device can be used ({error}); use --device cpu") from error

    def axis(self, name: str) -> Axis:
        """`metric` is picked like an axis, though it has a column of its own."""
        axes = {axis.name: axis for axis in (*self.axes, Axis("metric", kind="metric"))}
        if name not in axes:
            raise unknown("axis", name, axes)
        return axes[name]
