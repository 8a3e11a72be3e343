import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors
from torch_geometric.data import Data
from torch_geometric.datasets import WebKB
from torch_geometric.utils import homophily

from bench import Unavailable, UsageError
from bench.core.inspect_data import show_data
from bench.plugins import graph
from bench.plugins.graph.datasets.webkb import wisconsin

PUBLISHED = {
    "cora": (2708, 10556, 7, 1433),
    "citeseer": (3327, 9104, 6, 3703),
    "pubmed": (19717, 88648, 3, 500),
    "photo": (7650, 238162, 8, 745),
    "computers": (13752, 491722, 10, 767),
    "wisconsin": (251, 916, 5, 1703),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_sizes(name, real_data):
    facts = show_data("graph", name)
    assert (facts["nodes"], facts["directed_edges"], facts["classes"], facts["features"]) == PUBLISHED[name]
    assert facts["undirected"]


def test_the_public_split(real_data):
    data = graph.load("cora", public_split=True)
    assert [int(mask.sum()) for mask in (data.train_mask, data.val_mask, data.test_mask)] == [140, 500, 1000]


def test_digits_are_linked_to_their_nearest_neighbours():
    data, pixels = graph.load("digits"), load_digits().data
    radius = NearestNeighbors(n_neighbors=5).fit(pixels).kneighbors()[0][:, -1]
    sources, destinations = data.edge_index.numpy()
    lengths = np.linalg.norm(pixels[sources] - pixels[destinations], axis=1)
    assert (lengths <= np.maximum(radius[sources], radius[destinations]) + 1e-9).all()
    assert np.bincount(sources).min() == 5


def test_a_split_is_seeded_and_covers_every_node_once():
    first, again, other = (graph.load("digits", seed=seed) for seed in (0, 0, 1))
    assert (first.train_mask.int() + first.val_mask + first.test_mask == 1).all()
    assert first.test_mask.sum() == 360
    assert torch.equal(first.test_mask, again.test_mask)
    assert not torch.equal(first.test_mask, other.test_mask)


def test_missing_data_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_DATA", str(tmp_path))
    with pytest.raises(Unavailable, match="BENCH_OFFLINE"):
        graph.load("cora")


@pytest.mark.parametrize(
    ("name", "file"), [("cora", "Cora/raw/ind.cora.allx"), ("photo", "Photo/raw/amazon_electronics_photo.npz")]
)
def test_another_file_under_a_published_name_is_refused(name, file, monkeypatch, tmp_path):
    path = tmp_path / "graph" / file
    path.parent.mkdir(parents=True)
    path.write_text("not the data")
    monkeypatch.setenv("BENCH_DATA", str(tmp_path))
    with pytest.raises(UsageError, match="is not the published"):
        graph.load(name)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"x": None}, "x .nodes × features."),
        ({"x": torch.full((3, 2), torch.nan)}, "NaN"),
        ({"edge_index": torch.tensor([[0], [3]])}, "from 0 to 2"),
        ({"y": torch.zeros(2)}, "2 labels for 3 nodes"),
    ],
)
def test_a_malformed_graph_is_named(parts, message):
    good = {"x": torch.eye(3), "edge_index": torch.tensor([[0], [1]]), "y": torch.tensor([0, 1, 0])}
    with pytest.raises(UsageError, match=message):
        graph.train(Data(**good | parts))


def test_wisconsin_is_pygs_graph_and_heterophilous(real_data, tmp_path):
    shutil.copytree(Path(os.environ["BENCH_DATA"], "graph/wisconsin/raw"), tmp_path / "wisconsin/raw")
    theirs, ours = WebKB(tmp_path, "Wisconsin")[0], wisconsin(directed=True)
    assert all(torch.equal(ours[name], theirs[name]) for name in ("x", "y", "edge_index"))
    assert torch.equal(ours.test_mask, theirs.test_mask[:, 0])
    assert homophily(ours.edge_index, ours.y) == pytest.approx(0.2, abs=0.01)
