"""The device of a job that runs outside a suite."""

from bench.core.errors import BenchError, UsageError, unknown
from bench.core.execution.worker import card
from bench.plugins.ehr.domain import DOMAIN


def check_device(device: str) -> None:
    if device == "cpu":
        return
    if device not in DOMAIN.devices:
        raise unknown("device", device, ("cpu", *DOMAIN.devices))
    try:
        card(DOMAIN.devices[device])
    except BenchError as error:
        raise UsageError(f"{error}; use --device cpu") from error
