"""Both suites from end to end, on the simulated cohort."""

import importlib.util

import pytest

import bench


def means(table, axis):
    return table.pivot_table("value", axis, "metric")


@pytest.mark.filterwarnings("ignore:.*opacus is missing")
def test_synthesis_puts_the_controls_where_they_belong(tmp_path):
    generators = ["copy", "independent", "next-code", "medgan-w"] + ["next-code-dp"] * bool(
        importlib.util.find_spec("opacus")
    )
    table = bench.run("ehr-synthesis", size="smoke", only={"generator": generators}, seeds=1, jobs=1, out=tmp_path)
    assert set(table["status"]) == {"ok", "not-applicable"}
    found = means(table[table["attack"] != "membership-pairs"], "generator")
    copy, holdout, ours, independent = (found.loc[name] for name in ("copy", "holdout", "next-code", "independent"))
    assert copy["membership_auc"] > 0.95
    assert copy["attribute_advantage"] > 0.5
    assert copy["closer_to_training"] > 0.65
    assert copy[["dimension_cc", "rule_recall", "prediction_cc", "forest_cc", "svm_cc"]].tolist() == [1] * 5
    for honest in (holdout, ours):
        assert honest["membership_auc"] == pytest.approx(0.5, abs=0.05)
        assert honest["attribute_advantage"] == pytest.approx(0, abs=0.04)
    assert holdout["prediction_f1_ratio"] > 0.8
    assert ours["prediction_f1_ratio"] > independent["prediction_f1_ratio"] + 0.2
    assert len(list(tmp_path.glob("plots/*.png"))) == 3


def test_anonymization_trades_loss_for_protection(tmp_path):
    table = bench.run("anonymization", size="smoke", seeds=1, jobs=1, out=tmp_path)
    assert set(table["status"]) == {"ok", "not-applicable"}
    found = means(table, "defense")
    assert found.loc["none"].equals(found.loc["pseudonyms"])
    assert found.loc["none", "information_loss"] == 0 < found.loc["mondrian", "information_loss"]
    assert found.loc["none", "linkage_rate"] > 0.7 > 0.13 > found.loc["mondrian", "linkage_rate"]
    assert found.loc["none", "inference_risk"] > 0.7 > 0.15 > found.loc["dp-release", "inference_risk"]
    assert found.loc["bucketization", "l_achieved"] == pytest.approx(3)
    assert (found["downstream_auc"] > 0.65).all()
