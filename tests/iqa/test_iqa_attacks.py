"""Attacks on toy metrics whose best answer is known, and the harness's hold on them."""

import math
from dataclasses import replace
from functools import partial
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bench.core.discovery.registry import Registry
from bench.core.errors import ContractError, NotApplicable
from bench.plugins import iqa
from bench.plugins.iqa.attacks.drago import tone_mapper
from bench.plugins.iqa.attacks.search import ask
from bench.plugins.iqa.attacks.square import square
from bench.plugins.iqa.contracts import BORDER, LINF, PATCH, PIXELS, ImageSet, Model
from bench.plugins.iqa.defenses.noise import noise
from bench.plugins.iqa.judge import Judge, Scale
from bench.plugins.iqa.models.own import from_function
from bench.plugins.iqa.perturbation import perturbed
from bench.plugins.iqa.threats import distance
from bench.plugins.iqa.trial import Referee

NAMES = [plugin.name for plugin in Registry().of_kind("attack", "iqa") if plugin.package == "trustbench"]
ATTACKS = [name for name in NAMES if not name.startswith("uap-")]
TRAINERS = [name for name in NAMES if name.startswith("uap-")]


class Counted:
    def __init__(self, score=np.mean):
        self.calls, self._score = 0, score
        self.model = Model(self, "higher", (0, 255))

    def __call__(self, image):
        self.calls += 1
        return self._score(image)


def textured(height=24, width=24, seed=0):
    return np.random.default_rng(seed).integers(40, 200, (height, width, 3), dtype=np.uint8)


def run(attack, image, score=np.mean, threat=LINF, budget=12, limit=50, defense=None):
    scorer = Judge(Model(score), defense).scorer([image], np.random.default_rng(1))
    return Referee(image[None], scorer, Scale(1, 255, 1, False)).run(
        attack, threat, budget, limit, np.random.default_rng(0)
    )


@pytest.mark.parametrize("shape", [(40, 600), (600, 40), (5, 7)])
@pytest.mark.parametrize("name", ATTACKS)
def test_every_query_is_counted_and_the_result_is_inside_its_budget(name, shape):
    counter, image = Counted(), textured(*shape)
    trial = iqa.attack(image, counter.model, name, limit=101)
    # The referee scores the clean image twice and the result once, uncharged.
    assert counter.calls - 3 == trial.queries <= 101
    assert trial.queries == {"nes": 80, "random-noise": 0}.get(name, trial.queries or "some")
    (result,) = trial.attacked
    assert trial.gain == pytest.approx((result.mean() - image.mean()) / 255)
    rows, columns = np.nonzero((result != image).any(axis=2))
    if name == "l0-rs":
        assert len(rows) <= 169
    elif name == "patch-rs":
        assert max(np.ptp(rows), np.ptp(columns)) < 13
    elif name == "frame-rs":
        assert np.array_equal(result[1:-1, 1:-1], image[1:-1, 1:-1])
    elif name not in ("clahe", "gamma", "gamma-unsharp", "drago"):
        assert np.abs(result.astype(int) - image).max() <= 12


@pytest.mark.parametrize("name", ATTACKS)
def test_a_seed_fixes_the_result_and_one_query_is_enough(name):
    first, again = (iqa.attack(textured(), Counted().model, name, limit=45, seed=3) for _ in range(2))
    assert np.array_equal(first.attacked, again.attacked)
    if name == "nes":
        with pytest.raises(NotApplicable, match="one step takes 40 queries"):
            iqa.attack(textured(), Counted().model, name, limit=1)
    else:
        assert iqa.attack(textured(), Counted().model, name, limit=1).queries <= 1


@pytest.mark.parametrize(
    ("name", "share"), [("square", 0.9), ("ran", 0.9), ("parsimonious", 1), ("nes", 0.8), ("dictionary", 0.8)]
)
def test_a_linear_metrics_optimum_is_approached(name, share):
    weights = np.random.default_rng(0).normal(size=(6, 6, 3))
    model = Model(lambda image: np.vdot(weights, image), "lower", (0, 12 * np.abs(weights).sum()))
    assert share - 1e-9 <= iqa.attack(textured(6, 6), model, name, limit=4000).gain <= 1 + 1e-9


def test_sparse_attacks_approach_the_brightest_image_that_they_may_make():
    image = textured(12, 12)
    border = np.ones((12, 12), bool)
    border[1:-1, 1:-1] = False
    room = (255 - image.astype(int)).sum(axis=2)
    best = {
        "l0-rs": np.sort(room, axis=None)[-4:].sum(),
        "patch-rs": max(room[y : y + 3, x : x + 3].sum() for y, x in product(range(10), repeat=2)),
        "frame-rs": room[border].sum(),
    }
    for name, most in best.items():
        trial = iqa.attack(image, Counted().model, name, limit=2500, set={"pixels": 4, "patch": 3})
        assert 0.9 * most <= trial.gain * 255 * image.size <= most + 1e-6, name


def test_the_genetic_search_finds_the_gamma_that_brute_force_finds():
    image = textured()
    wanted = np.rint(255 * (image / 255) ** 0.63)
    model = Model(lambda found: np.abs(found - wanted).mean(), "lower", (0, 255))
    assert np.array_equal(iqa.attack(image, model, "gamma", limit=1000).attacked[0], wanted)
    assert 200 < iqa.attack(image, model, "drago", limit=1000).queries <= 316


@pytest.mark.parametrize("name", ATTACKS)
def test_nan_is_never_a_gain(name):
    image = textured()
    fragile = Model(lambda found: found.mean() if found.mean() < image.mean() + 1 else math.nan, "higher", (0, 255))
    trial = iqa.attack(image, fragile, name, limit=120)
    assert trial.gain < 1 / 255
    assert all(gain < 1 / 255 for _, gain in trial.trail)


def test_a_flat_result_is_no_gain():
    trial = run(lambda image, *_: np.full_like(image, 255), textured(), budget=255)
    assert (trial.gain, math.isnan(trial.after)) == (0, True)


@pytest.mark.parametrize(
    ("attack", "message"),
    [
        (lambda image, *_: image + 13, "measures 13 .* budget is 12"),
        (lambda image, *_: image / 255, "returned float64"),
        (lambda image, *_: image[1:], "in place of"),
        (lambda image, oracle, *_: oracle.ask([image] * 51, "score"), "past its limit of 50"),
        (lambda image, oracle, *_: oracle.ask([image], "gradient"), "threat model gives score"),
    ],
)
def test_a_breach_fails_the_attack(attack, message):
    with pytest.raises(ContractError, match=message):
        run(attack, textured())


def test_writing_into_the_image_does_not_move_the_budget():
    def creep(image, *_):
        image += 20
        return image

    with pytest.raises(ContractError, match="measures 20"):
        run(creep, textured())


def test_a_users_function_may_write_into_its_image():
    def destructive(image):
        found = image.std()
        image[:] = 0
        return found

    trial = iqa.attack(textured(), replace(from_function(destructive), better="higher", range=(0, 255)), limit=20)
    assert trial.after == trial.attacked.std() > trial.before == textured().std()


def test_the_curve_counts_only_candidates_inside_the_budget():
    def probe(image, oracle, *_):
        oracle.ask([image + 50, image + 2], "score")
        ask(oracle, image + 1)
        ask(oracle, image + 12)
        ask(oracle, image)
        return image + 12

    trial = run(probe, textured())
    assert [255 * trial.gain_at(queries) for queries in range(1, 6)] == pytest.approx([0, 2, 2, 12, 12])
    assert (trial.queries_to(10 / 255), trial.queries_to(1), trial.queries) == (4, 5, 5)


def test_distances():
    image = textured()
    changed = image.copy()
    changed[2, 3] += 1
    changed[6, 22, 0] += 9
    assert [distance(image, changed, threat) for threat in (LINF, PIXELS, PATCH, BORDER)] == [9, 2, 20, 3]


def test_a_random_defense_is_drawn_afresh_so_luck_is_no_gain():
    answers = []

    def lucky(image, oracle, *_):
        answers.extend(oracle.ask([image] * 400, "score"))
        return image

    trial = run(lucky, textured(), limit=400, defense=partial(noise, deviation=0.1))
    assert len(set(answers)) > 300
    assert abs(trial.gain) < (max(answers) - np.mean(answers)) / 2


def test_the_references_features_are_computed_once_and_the_clean_score_is_after_jpeg(photo):
    prepared = []
    model = Model(
        lambda image, clean: np.abs(image - clean).mean(),
        "lower",
        (0, 255),
        prepare=lambda r: prepared.append(r) or r / 1,
    )
    trial = iqa.attack(photo, model, "square", limit=20)
    assert len(prepared) == 1
    assert trial.before > 1


def test_flip_moves_the_reference_too(photo):
    assert iqa.attack(photo, "psnr", "square", defense="flip", limit=1, set={"jpeg": 0}).before == 100


def test_square_always_proposes_a_change():
    asked = []
    run(square, textured(2, 2), score=lambda image: asked.append(image) or 0.0, limit=200)
    assert sum(np.array_equal(image, asked[0]) for image in asked) == 4


@given(arrays(np.uint8, (5, 7, 3)), arrays(np.int8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))))
def test_a_tile_is_repeated_added_and_clipped(image, tile):
    expected = np.clip(image + np.tile(tile, (5, 7, 1))[:5, :7].astype(int), 0, 255)
    assert np.array_equal(perturbed(image, tile), expected)


@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainer_keeps_its_limits_and_helps_on_unseen_images(name):
    counter = Counted()
    images = ImageSet({str(seed): textured(32, 32, seed) for seed in range(3)})
    larger_steps = {"uap-nes.step": 2} if name == "uap-nes" else {}
    trained = iqa.train(images, counter.model, name, budget=0.1, limit=401, set=larger_steps)
    assert counter.calls - 3 == int(trained.notes["queries"]) <= 3 * 401
    assert np.abs(trained.tile).max() <= 25
    unseen = textured(64, 64, 9)
    change = trained.applier()(unseen).mean() - unseen.mean()
    assert abs(change) < 1 if name == "uap-noise" else change > 2


def test_the_dictionary_attack_beats_square_with_four_times_the_queries(photo):
    ours, theirs = (
        iqa.attack(photo[:128, 64:192], "piqe", name, limit=n) for name, n in [("dictionary", 250), ("square", 1000)]
    )
    assert ours.gain > theirs.gain > 0


def test_washing_an_image_out_is_no_gain(photo):
    scorer = Judge(from_function(lambda image: image.mean())).scorer([photo], np.random.default_rng(0))
    assert np.isnan(scorer([255 - photo // 20]))
    assert np.isnan(scorer([photo // 20]))
    assert scorer([photo // 2]) == (photo // 2).mean()


@pytest.mark.parametrize(
    ("score", "full"),
    [(lambda image, **options: 0, False), (lambda image, gain=1: 0, False), (lambda image, reference=None: 0, True)],
)
def test_a_reference_is_told_from_other_arguments(score, full):
    assert bool(from_function(score).prepare) == full


@pytest.mark.parametrize("setting", [(1, 1, 0.85), (0.3, 0, 1), (2.5, 0.05, 0.01), (0.01, 3, 0.5)])
def test_dragos_filter_matches_opencv_and_keeps_black(photo, setting, capfd):
    assert not tone_mapper(photo)(*setting)[~photo.any(axis=2)].any()
    assert not capfd.readouterr().err
    # One black pixel is NaN to OpenCV, and can upset its scale for all others.
    image = np.maximum(photo, np.uint8([0, 1, 0]))
    expected = cv2.createTonemapDrago(*setting).process(image.astype(np.float32) / 255)
    assert np.abs(tone_mapper(image)(*setting) - 255 * expected).max() < 0.55


def test_the_noise_defense_has_its_deviation():
    added = noise(np.full((301, 299, 3), 128, np.uint8), np.random.default_rng(0), 0.05) - 128.0
    assert (added.mean(), added.std(), np.mean(added**4) ** 0.25) == pytest.approx((0, 12.75, 16.78), abs=0.1)
