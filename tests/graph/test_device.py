"""`--device cuda` on a stand-in card, which computes as the CPU does, and on a real one where there is one."""

from contextlib import nullcontext
from functools import cache, partial

import numpy as np
import pytest
import torch

import bench
from bench.core.errors import UsageError
from bench.plugins import graph
from bench.plugins.graph.compute.classifier import Classifier
from bench.plugins.graph.compute.device import batch_entries, device_of
from bench.plugins.graph.compute.relaxed import relax
from bench.plugins.graph.compute.sparse import Sparse, dots
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.explainers.gnnexplainer import gnnexplainer
from bench.plugins.graph.graph import Graph
from bench.plugins.graph.stages import attack, explain, prepare, train
from bench.plugins.graph.training import Recipe, build, fit
from tests import fake_device
from tests.graph.networks import GLOBAL, LOCAL
from tests.graph.samples import HUB, ISOLATED, awkward_graph, built_in, job_for

NODES = np.array([HUB, 45, ISOLATED])
QUICK = {name: {"sample": 4, "steps": 2} for name in ("pgexplainer", "graphmask")}
QUICK |= {name: {"steps": 2} for name in ("integrated-gradients", "pgd")}
QUICK |= {name: {"draws": 1} for name in ("stability", "certified_accuracy")}
QUICK |= {
    "gcn": {"epochs": 20, "lr": 0.02},
    "gat": {"epochs": 2},
    "gnnexplainer": {"epochs": 2},
    "prbcd": {"epochs": 2},
}
QUICK |= {"zorro": {"samples": 2, "tau": 0.1}, "subgraphx": {"samples": 2, "rollouts": 1, "pool": 6}}
OWN = {name: LOCAL[name][0] for name in ("gcn", "sage", "sage-max")} | {"graph-norm": GLOBAL["graph-norm"]}
no_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no CUDA card")


@pytest.fixture(params=["stand-in", pytest.param("real", marks=no_card)])
def card(request):
    return fake_device.card if request.param == "stand-in" else nullcontext


def answers(classifier):
    """Every way of asking a classifier, as arrays."""
    found = gnnexplainer(classifier, NODES, 0, epochs=2)
    edit = Edit(add=[(45, ISOLATED)], cells=[(45, 3)], values=[0.5])
    parts = (
        classifier.log_probs,
        classifier.masked(found),
        classifier.edited(NODES[1:2], [edit]),
        *classifier.embeddings,
    )
    return [
        *(part.numpy() for part in parts),
        classifier.used,
        *(one.values for one in found),
    ]


def assert_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)


def recipe_of(model, defense, plain):
    torch.manual_seed(0)
    own = model.removeprefix("own ")
    plugin = (lambda *sizes: Recipe(OWN[own](*sizes))) if own != model else built_in("model")[model].load()
    recipe = build(plugin, built_in("defense")[defense].load(), plain)
    return Recipe(**vars(recipe) | {"epochs": 2})


ARCHITECTURES = [
    *((model, "none") for model in (*built_in("model"), *(f"own {name}" for name in OWN)) if not model.endswith("-3")),
    *(("gcn", defense) for defense in built_in("defense") if defense not in ("none", "jaccard-light")),
    ("own sage", "adv-training"),
]


@pytest.mark.filterwarnings("ignore:.*can be accelerated")
@pytest.mark.parametrize(("model", "defense"), ARCHITECTURES)
def test_a_model_trains_and_answers_as_on_the_cpu(data, card, model, defense):
    plain = Graph.from_pyg(data)
    on_cpu = fit(recipe_of(model, defense, plain), plain, np.arange(40))
    with card():
        trained = fit(recipe_of(model, defense, plain), plain, np.arange(40), "cuda")
        assert trained.device.type == "cuda"
        assert (trained.model.tuned, trained.model.locality) == (on_cpu.model.tuned, on_cpu.model.locality)
        found, learned = answers(Classifier(on_cpu.model.to("cuda"), plain)), trained.log_probs
    assert_close(found, answers(on_cpu))
    # A real card draws its own dropout.
    if card is not nullcontext or not (defense == "robust-gcn" or model == "own gcn"):
        assert_close([learned], [on_cpu.log_probs])


@pytest.mark.parametrize("defense", ["none", "gcn-svd", "soft-median"])
def test_edge_weights_and_gradients_for_edges_reach_the_card(card, defense):
    data = awkward_graph()
    data.edge_weight = 1 + data.edge_index.sum(dim=0) / 100
    plain = Graph.from_pyg(data)
    model = fit(recipe_of("gcn", defense, plain), plain, np.arange(40)).model

    def asked(device):
        classifier = Classifier(model.to(device), plain)
        partners, log_probs = relax(classifier, 45)
        flips = torch.full((len(partners),), 0.1, requires_grad=True)
        return [*answers(classifier), torch.autograd.grad(log_probs(flips)[0], flips)[0].numpy()]

    with card():
        found = asked("cuda")
    assert_close(found, asked("cpu"))


@pytest.mark.parametrize(
    ("model", "defense"),
    [("gat", "none"), ("own gcn", "none"), ("own graph-norm", "none")]
    + [("gcn", name) for name in ("none", "gnnguard", "gcn-svd", "robust-gcn", "smoothing", "soft-median")],
)
def test_gnnexplainer_moves_nothing_between_its_epochs(data, model, defense):
    plain = Graph.from_pyg(data)
    trained = fit(recipe_of(model, defense, plain), plain, np.arange(40)).model

    def transfers(epochs):
        with fake_device.card() as card:
            classifier = Classifier(trained.to("cuda"), plain)
            assert len(classifier.log_probs) == 60
            before = card.transfers
            gnnexplainer(classifier, NODES[:1], 0, epochs=epochs)
        assert card.calls["_fused_adam_"] == epochs
        return card.transfers - before

    assert transfers(3) == transfers(1) > 0


def test_the_backward_pass_of_a_product_stays_on_the_card(data):
    """The stand-in does not look inside a backward pass, so its steps are called here."""
    features = Graph.from_pyg(data).features
    with fake_device.card():
        matrix, left, right = Sparse.of(features, "cuda"), torch.ones(60, 2).cuda(), torch.ones(24, 2).cuda()
        assert matrix.transposed.times(left).is_cuda
        assert dots(matrix.pattern, left, right).is_cuda


@pytest.fixture(scope="module")
def victim(data):
    plain = Graph.from_pyg(data)
    split = prepare.split_nodes(plain, 0, targets=2)

    @cache
    def trained(model="gcn", defense="none"):
        job = job_for(QUICK, model=model, defense=defense)
        torch.manual_seed(0)
        return plain, split, train.train(job, plain, split)

    return trained


def subject_of(metric):
    return job_for({}, metric=metric).declared("metric").on


def on_both(stage, plain, split, model, *inputs, **names):
    torch.manual_seed(0)
    expected = stage(job_for(QUICK, **names), plain, split, model, *inputs)
    with fake_device.card() as card:
        torch.manual_seed(0)
        found = stage(job_for(QUICK, "cuda", **names), plain, split, model._replace(device="cuda"), *inputs)
    return found, expected, card


@pytest.mark.parametrize("name", list(built_in("explainer")))
def test_every_explainer(victim, name):
    found, expected, _ = on_both(explain.explain, *victim("gat" if name == "attention" else "gcn"), explainer=name)
    np.testing.assert_equal(found.parts, expected.parts)


@pytest.mark.parametrize("name", [name for name, point in built_in("attack").items() if ".attacks." in point.module])
def test_every_attack(victim, name):
    plain, split, model = victim()
    masks = explain.explain(job_for(QUICK, explainer="random"), plain, split, model)
    found, expected, card = on_both(attack.attack, plain, split, model, masks, attack=name, explainer="random")
    np.testing.assert_equal([vars(edit) for edit in found.proposals], [vars(edit) for edit in expected.proposals])
    np.testing.assert_equal(found.labels, expected.labels)
    assert card.calls["embedding_bag"]
    assert expected.correct.any()


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, point in built_in("metric").items()
        if ".attack" not in point.module and ".metrics." in point.module
    ],
)
def test_every_metric(victim, name):
    plain, split, model = victim(defense="smoothing" if name == "certified_accuracy" else "none")
    masks = explain.explain(job_for(QUICK, explainer="saliency"), plain, split, model)
    stage, inputs = (train.score_model, ()) if subject_of(name) == "model" else (explain.score_explanations, (masks,))
    found, expected, _ = on_both(stage, plain, split, model, *inputs, metric=name, explainer="saliency")
    assert repr(found) == repr(expected)


def test_what_is_stored_or_handed_out_is_on_the_cpu(data, card):
    plain = Graph.from_pyg(data)
    with card():
        stored = train.train(
            job_for(QUICK, "cuda", model="gcn", defense="jaccard"), plain, prepare.split_nodes(plain, 0)
        )
        classifier = stored.on(plain)
        assert isinstance(stored.log_probs, np.ndarray)
        assert (device_of(stored.model.network).type, classifier.device.type) == ("cpu", "cuda")
        assert_close([classifier.model.module()(data.x, data.edge_index)], [classifier.log_probs])


def test_the_python_api_takes_a_device(data):
    gcn = partial(built_in("model")["gcn"].load(), epochs=2)
    (expected,) = graph.explain_nodes(graph.train(data, gcn), data, [HUB], epochs=2)
    with fake_device.card() as card:
        model = graph.train(data, gcn, device="cuda")
        (found,) = graph.explain_nodes(model, data, [HUB], device="cuda", epochs=2)
        assert device_of(model).type == found.prediction.device.type == "cpu"
    assert card.calls["_fused_adam_"] == 4
    assert_close([found.values], [expected.values])


@pytest.mark.filterwarnings("ignore:.* rows ")
def test_a_suite_runs_on_the_card(tmp_path, monkeypatch):
    suite = tmp_path / "suite.toml"
    suite.write_text(
        """
        domain = "graph"
        seeds = 1
        offers = ["evasion", "explanation", "edges"]
        set = {targets = 3, gcn.epochs = 5, gcn.lr = 0.05, gnnexplainer.epochs = 2}
        [axes]
        dataset = "scale-free(nodes=200, edges=600)"
        attack = "guided-remove"
        budget = 0.1
        metric = ["accuracy", "fidelity_gap", "robust_accuracy"]
        """
    )
    fake_device.in_workers(monkeypatch, tmp_path)
    table = bench.run(suite, out=tmp_path / "out", device="cuda")
    assert set(table.status) == {"ok"}
    assert table.set_index("metric").value["accuracy"] > 0.25
    assert fake_device.NAME in (tmp_path / "out" / "run.json").read_text()


def test_batches_follow_the_cards_total_memory():
    with fake_device.card():
        assert batch_entries("cuda") == fake_device.MEMORY // 1600


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a card")
def test_a_missing_card_is_refused(data):
    with pytest.raises(UsageError, match="no cuda device can be used"):
        graph.train(data, device="cuda")
