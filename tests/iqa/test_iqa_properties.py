"""Budgets against brute force on any change, and a perturbation's file under any damage."""

import json
from fractions import Fraction

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.plugins.iqa.contracts import BORDER, LINF, PATCH, PIXELS
from bench.plugins.iqa.perturbation import Perturbation, load_perturbation
from bench.plugins.iqa.threats import budget_for, distance
from tests.fuzz import assert_read_or_refused, garbled, reshaped

HEIGHT, WIDTH = 7, 10
IMAGE = np.random.default_rng(0).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
cells = st.tuples(st.integers(0, HEIGHT - 1), st.integers(0, WIDTH - 1), st.integers(0, 2))


def allowed(threat, budget, change):
    """Whether a change fits, straight from the threat model's definition."""
    moved = change.any(axis=2)
    if threat == PATCH:
        windows = (moved[top : top + budget, left : left + budget] for top, left in np.ndindex(moved.shape))
        return any(window.sum() == moved.sum() for window in windows)
    if threat == BORDER:
        return not moved[budget : max(HEIGHT - budget, 0), budget : max(WIDTH - budget, 0)].any()
    return (moved.sum() if threat == PIXELS else np.abs(change).max()) <= budget


@pytest.mark.parametrize("threat", [LINF, PIXELS, PATCH, BORDER])
@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.dictionaries(cells, st.integers(0, 255), max_size=5))
def test_a_distance_is_the_least_budget_that_allows_the_change(threat, writes):
    changed = IMAGE.copy()
    for cell, level in writes.items():
        changed[cell] = level
    change = changed.astype(int) - IMAGE
    assert distance(IMAGE, changed, threat) == next(size for size in range(256) if allowed(threat, size, change))


def test_a_radius_is_never_rounded_up():
    for text in (f"{number / 1000}" for number in range(1, 1001)):
        assert budget_for(LINF, {"budget": text}) == int(Fraction(text) * 255)


def test_saved_perturbations(tmp_path):
    tile, path = np.arange(12, dtype=np.int8).reshape(2, 2, 3), tmp_path / "tile.safetensors"
    content = Perturbation(tile, {"model": "x"}).to_bytes()

    def attempt(rng):
        header = json.dumps(reshaped({"format": 1, "notes": {"model": "x"}}, rng))
        odd = safetensors.numpy.save({"tile": tile}, {"bench.iqa.perturbation": header})
        retyped = content.replace(b'"I8"', rng.choice([b'"U8"', b'"F4"', b'"BF16"']))
        path.write_bytes(rng.choice([garbled(content, rng), garbled(content, rng), odd, retyped]))
        assert load_perturbation(path).applier(0.5)(IMAGE).shape == IMAGE.shape

    assert_read_or_refused(200, attempt)
