import copy

import cloudpickle
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.explain import GNNExplainer
from torch_geometric.nn import GAT, GCNConv, GraphSAGE
from torch_geometric.utils import coalesce, scatter, to_dense_adj

from bench.core.errors import ContractError, NotApplicable
from bench.plugins import graph
from bench.plugins.graph.models.gcn import GCN
from tests.graph.networks import GLOBAL, LOCAL, LogSoftmax, Two
from tests.graph.samples import ISOLATED, LOOPED, assert_pygs_masks, classifier_of, pyg_explainer
from tests.graph.test_edits import assert_edits_equal_whole_graph


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", LOCAL)
def test_a_local_model_gets_pygs_answers_on_receptive_fields(name, data):
    build, hops, dense = LOCAL[name]
    model = build(24, 3).eval()
    locality = classifier_of(model, data).model.locality
    assert (locality.hops, locality.dense) == (hops, dense)
    assert_pygs_masks(model, data, [LOOPED, ISOLATED, 44], LogSoftmax(model), epochs=25)
    assert_edits_equal_whole_graph(model, data, list(range(0, 60, 2)))


@pytest.mark.parametrize("name", GLOBAL)
def test_a_model_that_is_not_local_gets_pygs_answers_on_the_whole_graph(name, data):
    model = GLOBAL[name](24, 3).eval()
    assert classifier_of(model, data).model.locality is None
    assert_pygs_masks(model, data, [44], LogSoftmax(model), epochs=25)
    assert_edits_equal_whole_graph(model, data, [LOOPED, 44])


def test_the_model_is_left_as_it_came(data):
    model = GraphSAGE(24, 8, 2, 3, dropout=0.5, norm="batch_norm")
    before = copy.deepcopy(model.state_dict())
    graph.explain_nodes(model, data, [7], epochs=2)
    assert model.training
    assert all(weights.requires_grad and weights.grad is None for weights in model.parameters())
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_what_pyg_left_on_a_model_does_not_matter(data):
    fresh = LogSoftmax(Two(GCNConv(24, 8), GCNConv(8, 3))).eval()
    used = LogSoftmax(Two(GCNConv(24, 8, cached=True), GCNConv(8, 3, cached=True))).eval()
    used.load_state_dict(fresh.state_dict())
    explainer = pyg_explainer(used, GNNExplainer(epochs=1))
    explainer(data.x, data.edge_index, index=3)
    assert_pygs_masks(explainer.model, data, [7], fresh, epochs=10)
    assert explainer.model.network.first.cached


def test_double_precision_and_no_grad(trained, data):
    model, doubled = copy.deepcopy(trained("none")).double(), Data(x=data.x.double(), edge_index=data.edge_index)
    with torch.no_grad():
        (found,) = graph.explain_nodes(model, doubled, torch.tensor([7]))
    assert (found.feature_mask == graph.explain_nodes(trained("none"), data, [7])[0].feature_mask).all()


def test_a_subclass_with_another_forward_pass_is_not_taken_for_a_gcn(data):
    class Squashed(GCN):
        def forward(self, x, edge_index):
            return super().forward(x.sin(), edge_index)

    model = Squashed([24, 8, 3])
    assert not classifier_of(model, data).model.tuned
    assert_pygs_masks(model, data, [7], epochs=25)


def test_an_input_loop_keeps_its_place_in_the_edge_mask():
    edges = torch.tensor([[0, 1, 1, 2, 2, 3, 1], [1, 0, 2, 1, 3, 2, 1]])
    (found,) = graph.explain_nodes(GAT(4, 8, 2, 2), Data(x=torch.eye(4), edge_index=edges), [1], epochs=3)
    mask = found.to_pyg().edge_mask
    assert mask.shape == (7,)
    assert mask[6] == 0
    assert mask[0] > 0


def test_a_model_that_masks_cannot_reach_is_refused(data):
    class Dense(torch.nn.Linear):
        def forward(self, x, edge_index):
            return to_dense_adj(edge_index, max_num_nodes=len(x))[0] @ super().forward(x)

    with pytest.raises(ContractError, match="ignores edge masks"):
        graph.explain_nodes(Dense(24, 3), data, [7])


def test_a_model_without_edges_gets_an_empty_edge_mask(data):
    class Alone(torch.nn.Linear):
        def forward(self, x, edge_index):
            return super().forward(x)

    (found,) = graph.explain_nodes(Alone(24, 3), data, [7])
    masks = found.to_pyg()
    assert not masks.edge_mask.any()
    assert masks.node_mask.any(dim=1).nonzero().tolist() == [[7]]


def test_probabilities_are_not_taken_for_logits(data):
    class Softmax(LogSoftmax):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index).exp()

    network = LOCAL["gcn"][0](24, 3)
    plain, soft = (graph.explain_nodes(model, data, [7], epochs=25)[0] for model in (network, Softmax(network)))
    torch.testing.assert_close(soft.edge_mask, plain.edge_mask, atol=1e-4, rtol=0)


def test_edge_masks_reach_a_subclass_of_a_layer_that_is_in_use(data):
    """PyG hands such a subclass its parent's compiled code, which ignores them."""

    class Mine(GCNConv):
        pass

    plain = Two(GCNConv(24, 8), GCNConv(8, 3))
    derived = Two(Mine(24, 8), Mine(8, 3))
    derived.load_state_dict(plain.state_dict())
    (expected,), (found,) = (graph.explain_nodes(model, data, [44], epochs=3) for model in (plain, derived))
    assert expected.edge_mask.any()
    assert found.edge_mask == pytest.approx(expected.edge_mask, abs=1e-6)


class Custom(torch.nn.Module):
    def __init__(self, step, edges=0):
        super().__init__()
        self.first, self.second, self.step = GCNConv(24, 8), GCNConv(8, 3), step
        self.own = torch.nn.Parameter(2 * torch.rand(edges))

    def forward(self, x, edge_index):
        return self.step(self, x, edge_index)


@pytest.mark.parametrize(
    "step",
    [
        lambda net, x, edges: net.second(net.first(x, edges, net.own).relu(), edges, net.own),
        lambda net, x, edges: net.second(net.first(x, coalesce(edges)).relu(), coalesce(edges)),
    ],
)
def test_a_model_that_relies_on_the_order_of_edges_gets_pygs_masks(step, data):
    ordered = Data(x=data.x, edge_index=coalesce(data.edge_index))
    model = Custom(step, data.num_edges).eval()
    assert_pygs_masks(model, ordered, [44], LogSoftmax(model), epochs=10)


def test_a_saturated_softmax_does_not_shrink_the_field(data):
    model = Custom(lambda net, x, edges: (1e4 * net.second(net.first(x, edges).relu(), edges)).softmax(dim=1))
    assert classifier_of(model, data).model.hops == 2


def test_a_required_edge_weight_is_one_by_default(data):
    class Weighted(Custom):
        def forward(self, x, edge_index, edge_weight):
            return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)

    model, plain = Weighted(None), Custom(lambda net, x, edges: net.second(net.first(x, edges).relu(), edges))
    plain.load_state_dict(model.state_dict())
    ours, expected = (graph.explain_nodes(one, data, [44], epochs=5)[0].edge_mask for one in (model, plain))
    torch.testing.assert_close(ours, expected)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Custom(lambda net, x, e: scatter(net.first(x, e)[e[0]], e[1], 0, len(x))), "ignores edge masks"),
        (lambda: GAT(24, 8, 2, 3, edge_dim=2), "reads edge_attr"),
        (lambda: torch.nn.Linear(24, 3), r"model\(x, edge_index\)"),
        (lambda: GAT(25, 8, 2, 3), "cannot run on this graph of 60 nodes with 24 features"),
    ],
)
def test_a_model_that_would_be_explained_wrongly_is_refused(build, cause, data):
    with pytest.raises(ContractError, match=cause):
        graph.explain_nodes(build(), data, [44], epochs=1)


def test_a_defense_does_not_replace_a_trained_models_filter(trained, data):
    with pytest.raises(NotApplicable, match="own edge filter"):
        graph.train(data, trained("jaccard"), "jaccard-light")


def test_a_probed_model_can_be_stored_for_another_process(data):
    model = classifier_of(LOCAL["transformer"][0](24, 3), data).model
    assert b"TransformerConv_propagate" not in cloudpickle.dumps(model)
