"""The study's metrics that no library provides. A user supplies each as `own` reads it; the range is the study's."""

from bench.core.errors import Unavailable
from bench.plugins.iqa.contracts import Model
from bench.plugins.iqa.models.own import own


def koncept512(device: str, path: str = "") -> Model:
    """KonCept512, from a file that you supply. No reference."""
    return _supplied("koncept512", device, path, 26.403, 66.869)


def linearity(device: str, path: str = "") -> Model:
    """Linearity, from a file that you supply. No reference."""
    return _supplied("linearity", device, path, 25.781, 83.227)


def asna_macs(device: str, path: str = "") -> Model:
    """ASNA-MACS, from a file that you supply. Full reference."""
    return _supplied("asna-macs", device, path, -3.066, 1.932, reference=True)


def _supplied(name: str, device: str, path: str, low: float, high: float, reference: bool = False) -> Model:
    if not path:
        raise Unavailable(f"no library has its weights; wrap its authors' release and add --set {name}.path=FILE")
    return own(device, path, "higher", low, high, reference=reference)
