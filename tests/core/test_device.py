"""`--device`, with a card that exists in name only."""

import pytest

import bench

SUITE = 'seeds = 1\naxes = {metric = "accuracy"}'


def give_card(lab, source):
    lab.write("site-packages/card.py", source)
    domain, stages = lab.site / "toylab" / "domain.py", lab.site / "toylab" / "stages.py"
    domain.write_text(domain.read_text().replace("    describe=", '    devices={"cuda": "card:name"},\n    describe='))
    stages.write_text(stages.read_text().replace("return defended", 'return defended + 9 * (job.device == "cuda")'))


def test_stages_see_the_device_and_each_card_has_its_own_results(lab):
    give_card(lab, "def name():\n    return open('card').read()")
    suite = lab.suite(SUITE)
    lab.run(suite)
    assert float(lab.rows()[0]["value"]) < 1
    for card, computed in [("A", 1), ("B", 1), ("A", 0)]:
        lab.write("card", card)
        table = bench.run(suite, device="cuda", out=lab.out)
        assert list(table["value"]) == [1]
        assert lab.facts["cells"]["computed"] == computed
        assert {"device": "cuda", "card": card, "jobs": 1}.items() <= lab.facts["hardware"].items()
    assert lab.facts["departures"] == ["--device cuda"]


@pytest.mark.parametrize(
    ("device", "source", "message"),
    [
        ("gpu", "", "unknown value for device 'gpu'"),
        ("cuda", "", "the domain 'toy' cannot compute on cuda"),
        (
            "cuda",
            "def name():\n    raise RuntimeError('no driver')",
            "no card can be used (card:name: RuntimeError: no driver)",
        ),
    ],
)
def test_a_device_that_cannot_be_used_is_refused(lab, device, source, message):
    if source:
        give_card(lab, source)
    assert message in lab.run(lab.suite(SUITE), "--device", device, status=2).stderr
    assert not lab.out.exists()
