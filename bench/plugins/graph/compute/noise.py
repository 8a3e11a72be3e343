"""Random numbers that depend on a stream and a counter alone. NumPy's generators cannot be read so in bulk."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.plugins.graph.graph import Floats, Ints

Streams = NDArray[np.uint64]
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def streams_of(seeds: NDArray[Any]) -> Streams:
    """The output function of SplitMix64."""
    bits = seeds.astype(np.uint64, copy=False)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def uniform(streams: Streams, counters: Ints) -> Floats:
    """In (0, 1)."""
    return ((streams_of(streams + counters.view(np.uint64) * _GOLDEN) >> 41).astype(np.float32) + 0.5) / 2**23
