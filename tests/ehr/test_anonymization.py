import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bench.core.errors import ContractError, NotApplicable
from bench.core.lookup import load_plugin
from bench.plugins.ehr.attacks.attribute_inference import attribute_inference
from bench.plugins.ehr.attacks.linkage import linkage
from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.microdata import Microdata
from bench.plugins.ehr.data.published import Published
from bench.plugins.ehr.defenses.microaggregation import mdav
from bench.plugins.ehr.guarantees import achieved
from bench.plugins.ehr.metrics.tables import information_loss, marginal_error
from bench.plugins.ehr.stages.anonymize import Anonymized, apply_defense
from bench.plugins.ehr.stages.attack_release import _isolates

TINY = Microdata(
    pd.DataFrame({"age": ["20", "30", "40", "40"], "sex": ["f", "f", "m", "f"], "illness": ["a", "a", "b", "c"]}),
    ("age", "sex"),
    "illness",
)
PAIRED = Release(TINY.frame.assign(age=["20..30", "20..30", "40", "40"], sex=["f", "f", "*", "*"]))


@pytest.fixture(scope="module")
def table(cohort):
    """With a gap in a numeric column and a hierarchy for another."""
    table = cohort.table.take(np.arange(900))
    frame = table.frame.assign(days=table.frame["days"].mask(table.frame.index % 11 == 0, "?"))
    return replace(
        table, frame=frame, hierarchies={"district": {d: ("north" if d < "G" else "south",) for d in "ABCDEFGHIJKL"}}
    )


def released(table, name, **parameters):
    return apply_defense(load_plugin("ehr", "defense", name).bound(parameters), table, np.random.default_rng(0))


def secrets_by_group(frame, keys, secret):
    groups = defaultdict(list)
    for row in frame.to_dict("records"):
        groups[tuple(row[key] for key in keys)].append(row[secret])
    return list(groups.values())


@pytest.mark.parametrize("name", ["k-anonymity", "mondrian", "microaggregation", "l-diversity", "t-closeness"])
def test_every_class_has_k_rows_and_generalised_cells_are_true(table, name):
    release = released(table, name, k=7)
    groups = secrets_by_group(release.frame, table.quasi, "condition")
    assert min(map(len, groups)) == achieved(release, table)["k"] >= 7
    assert len(groups) > 5
    assert len(release.frame) >= 0.95 * len(table)
    assert "record" not in release.frame
    assert not release.frame.index.is_monotonic_increasing
    if name != "microaggregation":
        for column_name, column in Published(release, table).columns.items():
            truth = column.positions(table.frame.loc[release.frame.index, column_name])
            assert column.covers[column.label_of_row, truth].all()


def test_l_diversity_by_counting(table):
    release = released(table, "l-diversity", diversity=6.0)
    groups = secrets_by_group(release.frame, table.quasi, "condition")
    least = min(math.exp(stats.entropy(list(Counter(group).values()))) for group in groups)
    assert achieved(release, table)["l"] == pytest.approx(least)
    assert least >= 6 - 1e-9 > achieved(released(table, "mondrian"), table)["l"]


def test_t_closeness_by_counting(table):
    release, overall = released(table, "t-closeness", t=0.2), Counter(table.frame["condition"])
    groups = secrets_by_group(release.frame, table.quasi, "condition")
    worst = max(sum(abs(group.count(v) / len(group) - n / 900) for v, n in overall.items()) / 2 for group in groups)
    assert achieved(release, table)["t"] == pytest.approx(worst)
    assert 0.1 < worst <= 0.2


def test_t_for_numbers_is_the_papers_salary_example():
    """Li et al. give 0.375 for the salaries {3k, 4k, 5k} among 3k to 11k."""
    frame = pd.DataFrame({"zip": list("aaabbbccc"), "salary": ["3", "4", "5", "6", "8", "11", "7", "9", "10"]})
    assert achieved(Release(frame), Microdata(frame, ("zip",), "salary"))["t"] == pytest.approx(0.375)


def test_buckets_hold_distinct_secrets_and_keep_them_all(table):
    release = released(table, "bucketization", diversity=3)
    assert all(len(set(group)) == len(group) >= 3 for group in secrets_by_group(release.frame, ["bucket"], "condition"))
    before = table.frame.loc[release.frame.index].assign(bucket=release.frame["bucket"])
    assert release.frame["age"].equals(before["age"])
    assert (release.frame["condition"] == before["condition"]).mean() == pytest.approx(1 / 3, abs=0.06)
    old, new = (secrets_by_group(frame, ["bucket"], "condition") for frame in (before, release.frame))
    assert list(map(sorted, old)) == list(map(sorted, new))


def test_pseudonyms_change_the_identifiers_alone(table):
    frame = released(table, "pseudonyms").frame.sort_index()
    assert frame.drop(columns="record").equals(table.without_identifiers())
    assert frame["record"].is_unique
    assert not frame["record"].isin(table.frame["record"]).any()


def test_the_private_release_keeps_common_shares_and_loses_a_lone_value(cohort):
    frame = cohort.table.frame.copy()
    frame.loc[0, "district"] = "only here"
    rows = released(replace(cohort.table, frame=frame), "dp-release", epsilon=8.0).frame
    assert "only here" not in set(rows["district"])
    assert len(rows) == pytest.approx(3000, rel=0.02)
    ours, theirs = (pd.crosstab(side["sex"], side["readmitted"], normalize=True) for side in (rows, frame))
    np.testing.assert_allclose(ours, theirs, atol=0.025)


def test_mdav_finds_plain_clusters():
    groups = mdav(np.array([0, 50, 100, 1, 51, 101, 2, 52, 102, 53.0])[:, None], 3)
    assert sorted(sorted(group.tolist()) for group in groups) == [[0, 3, 6], [1, 4, 7, 9], [2, 5, 8]]


@pytest.mark.parametrize("claim", [{"k": 3}, {"l": 2}, {"t": 0.4}])
def test_a_false_claim_is_caught(claim):
    assert achieved(PAIRED, TINY) == pytest.approx({"k": 2, "l": 1, "t": 0.5})
    with pytest.raises(ContractError, match="it claims"):
        apply_defense(lambda table, rng: replace(PAIRED, guarantees=claim), TINY, np.random.default_rng(0))


@pytest.mark.parametrize("name", ["mondrian", "k-anonymity", "l-diversity", "bucketization", "dp-release"])
def test_an_impossible_goal_is_said_so(name):
    with pytest.raises(NotApplicable):
        released(TINY, name)


def test_losses_by_hand():
    def scored(release):
        return Anonymized(release, Published(release, TINY), TINY, TINY)

    # Age: 1/4 twice, against 1/2 + 1/3 + 1/2 + 1/2 for *. Sex: half of the rows are hidden.
    assert information_loss(scored(PAIRED))[0].value == pytest.approx((0.5 / (11 / 6) + 0.5) / 2)
    assert information_loss(scored(Release(TINY.frame.assign(age="*", sex="*"))))[0].value == pytest.approx(1)
    assert [score.value for score in information_loss(scored(Release(TINY.frame)))] == [0, 0]
    assert information_loss(scored(Release(TINY.frame[:3])))[1].value == 0.25
    assert marginal_error(scored(PAIRED)).value == pytest.approx((0 + 0 + 0.25) / 3)


def test_linkage_succeeds_once_in_each_class(table):
    rng = np.random.default_rng(0)
    for name in ("none", "mondrian"):
        release = released(table, name)
        picked = release.frame.index[linkage(Published(release, table), table.frame, rng)]
        classes = len(secrets_by_group(release.frame, table.quasi, "condition"))
        assert (picked == table.frame.index).sum() == pytest.approx(classes, abs=27)


def test_inference_reads_a_homogeneous_class_but_only_votes_in_a_bucket():
    rng = np.random.default_rng(0)
    assert attribute_inference(Published(PAIRED, TINY), TINY.frame, rng)[:2].tolist() == ["a", "a"]
    bucketed = Release(TINY.frame.assign(bucket=["x", "x", "x", "y"]), bucket="bucket")
    assert attribute_inference(Published(bucketed, TINY), TINY.frame, rng).tolist() == ["a", "a", "a", "c"]


def test_a_predicate_isolates_when_one_person_fits():
    assert _isolates(Published(PAIRED, TINY), np.arange(4), TINY).tolist() == [False, False, True, True]
