"""Random streams that depend on a seed and on names, never on order or position."""

import random
import sys

import numpy as np

from bench.core.store import digest


def derive(seed: int, *names: str | int) -> int:
    """A 63-bit seed for the stream that `names` identify."""
    return int(digest(int(seed), *map(str, names))[:16], 16) >> 1


def stream(seed: int, *names: str | int) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *names))


def seed_globals(seed: int, device: str = "cpu") -> None:
    """Seed the generators that code uses when it is handed none."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if device == "cuda":
            torch.cuda.manual_seed_all(seed)


def torch_was_drawn_from() -> bool:
    """Whether torch's global generator has moved since it was last seeded."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    return not torch.equal(torch.get_rng_state(), torch.Generator().manual_seed(torch.initial_seed()).get_state())
