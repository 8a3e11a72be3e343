"""Which cells a suite and `--only` give, and which tasks they share."""

import numpy as np
import pytest

from bench.core.discovery.registry import Registry
from bench.core.planning.prepare import prepare
from bench.core.planning.request import Request

SLICES = """
    seeds = 1
    axes = {metric = "asr", budget = 0.1}
    slices = [{defense = "none", attack = ["random", "push"]}, {defense = ["none", "shift"], attack = "random"}]
"""


def planned(suite, axes, **only):
    with prepare(Request(str(suite), only=only, jobs=1), Registry()) as plan:
        return {" ".join(goal.values.get(axis) or "-" for axis in axes.split()) for goal in plan.goals}


def rewire(lab, source):
    """Replaces how the toy domain plans the metrics of a model."""
    domain = lab.site / "toylab" / "domain.py"
    domain.write_text(domain.read_text().replace("def score_attack", f"{source}\n\ndef score_attack"))


def test_only_narrows_slices_and_keeps_the_baseline(lab):
    suite, axes = lab.suite(SLICES), "defense attack"
    assert planned(suite, axes) == {"none random", "none push", "shift random"}
    assert planned(suite, axes, attack="push") == {"none push"}
    assert planned(suite, axes, defense="shift") == {"none random", "none push", "shift random"}
    assert planned(suite, axes, attack="gradient") == {"none gradient", "shift gradient"}
    assert planned(suite, axes, attack="push", defense="shift") == {"none push", "shift push"}


def test_only_reaches_axes_that_a_slice_leaves_to_their_default(lab):
    suite = lab.suite('seeds = 1\nslices = [{metric = "accuracy"}, {metric = "error", model = ["plain", "weak"]}]')
    assert planned(suite, "defense", defense="shift") == {"none", "shift"}
    assert planned(suite, "metric model", model="weak") == {"accuracy weak", "error weak"}


def test_a_moved_axis_feeds_another_models_attack_to_this_one(lab):
    suite = """
        seeds = 2
        axes = {model = ["plain", "weak"], source = ["", "plain"], attack = "gradient", budget = 0.2, metric = "asr"}
    """
    lab.run(lab.suite(suite))

    def values(model, source):
        return [row["value"] for row in lab.rows(model=model, source=source, metric="margin")]

    assert values("plain", "plain") == values("plain", "")
    assert values("weak", "") == ["", ""]
    shifted = np.array(values("plain", ""), float) - 0.3
    assert np.array(values("weak", "plain"), float) == pytest.approx(shifted)


def test_a_gathered_list_keeps_its_order_and_leaves_its_axis_out_of_the_row(lab):
    for models, difference in ((["plain", "weak"], 0.3), (["weak", "plain"], -0.3), (["weak"], 0)):
        lab.run(lab.suite(f'seeds = 1\naxes = {{model = {models}, metric = "spread"}}'))
        (row,) = lab.rows()
        assert "model" not in row
        assert (float(row["value"]), int(row["n"])) == (pytest.approx(difference), len(models))


def test_inputs_that_differ_only_in_their_wiring_give_different_tasks(lab):
    source = """def score_model(cell):
    a, b = (trained(cell.at(model=name)) for name in ("plain", "weak"))
    wirings = [dict(x=a, y=b), dict(y=a, x=b), dict(x=[a], y=[b]), dict(x=[a, b], y=[]), dict(y=b, x=a)]
    steps = [cell.task("toylab.stages:apply", **inputs) for inputs in wirings]
    return cell.task("toylab.stages:score", "metric", subject=steps)"""
    rewire(lab, source)
    assert "apply: 4 to compute" in lab.run(lab.suite('seeds = 1\naxes.metric = "accuracy"'), "--dry-run").stdout


def test_two_tasks_for_one_row_are_refused(lab):
    source = """def score_model(cell):
    return cell.task("toylab.stages:score", "metric", subject=trained(cell.at(defense=cell["defense"])))"""
    rewire(lab, source)
    assert "two different tasks give the row with metric accuracy" in lab.run("toy", status=2).stderr


def test_a_domain_can_call_a_combination_inapplicable(lab):
    source = """def score_model(cell):
    why = "nothing to compare" if cell["defense"] == "none" else ""
    return cell.task("toylab.stages:score", "metric", inapplicable=why, subject=trained(cell))"""
    rewire(lab, source)
    lab.run("toy", "--size", "smoke")
    assert lab.statuses("defense") == {"none": {"not-applicable"}, "shift": {"ok"}}
