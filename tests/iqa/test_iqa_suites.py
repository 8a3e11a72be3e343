import json
import shutil

import numpy as np
import PIL.Image
import pytest

import bench
from bench.core.discovery.registry import Registry
from bench.core.planning.suite import load_suite
from bench.plugins.iqa.images import compressed

pytestmark = pytest.mark.filterwarnings("ignore:.* rows ")


def cell(table, **where):
    return table[np.logical_and.reduce([table[axis] == value for axis, value in where.items()])]


@pytest.fixture
def pictures(tmp_path, photo):
    folder = tmp_path / "pictures"
    folder.mkdir()
    qualities = (5, 15, 40, 90)
    for quality in qualities:
        PIL.Image.fromarray(compressed(photo[:64, 96:160], quality)).save(folder / f"{quality}.png")
    PIL.Image.fromarray(photo[:8]).save(folder / "tiny.png")
    PIL.Image.new("L", (64, 64), 128).save(folder / "flat.png")
    (folder / "opinions.csv").write_text("image,mos\n" + "".join(f"{q}.png,{q}\n" for q in qualities))
    return folder


@pytest.mark.parametrize("size", ["smoke", "default", "paper"])
@pytest.mark.parametrize("name", ["iqa-robustness", "iqa-universal"])
def test_every_size_names_installed_plugins(name, size):
    assert all(product["model"] and product["attack"] for product in load_suite(name, size, Registry()).slices)


def test_auditing_own_metrics_on_a_folder(tmp_path, pictures):
    blind = tmp_path / "blind.py"
    blind.write_text("def score(image):\n    return 1.0\n")
    only = {"dataset": pictures, "model": ["piqe", blind], "attack": "square", "defense": "flip", "limit": 20}
    table = bench.run("iqa-robustness", size="smoke", only=only, set={"images": 2}, jobs=1, out=tmp_path / "out")
    assert set(table.status) == {"ok", "not-applicable"}

    assert list(cell(table, model=str(blind), metric="ordering", defense="none").value) == [0.5, 0.5]
    assert set(cell(table, model=str(blind), metric="gain").status) == {"not-applicable"}

    piqe = cell(table, model="piqe", defense="none")
    assert cell(table, model="piqe", metric="left_out").value.item() == 2
    assert "tiny.png" in (tmp_path / "out/artifacts/left_out.jsonl").read_text()
    assert (cell(piqe, metric="gain").value > 0).all()
    assert list(cell(piqe, metric="unaware_gain").value) == list(cell(piqe, metric="gain").value)
    assert cell(piqe, metric="srocc").value.item() == cell(piqe, metric="unattacked_srocc").value.item() > 0.7

    lines = map(json.loads, (tmp_path / "out/artifacts/gain.jsonl").read_text().splitlines())
    first, second = (set(line["detail"]) for line in lines if line["defense"] == "none")
    assert first | second == {"5.png", "15.png", "40.png", "90.png"}
    assert "attacked_srocc" in (tmp_path / "out/README.md").read_text()


def test_the_universal_smoke_run_needs_no_download(tmp_path, monkeypatch):
    monkeypatch.delenv("BENCH_DATA", raising=False)
    table = bench.run("iqa-universal", size="smoke", only={"limit": 8}, jobs=1, out=tmp_path)
    # Eight passes are too few for one step of NES.
    assert set(table.status[table.attack == "uap-nes"]) == {"not-applicable"}
    assert set(table.status[table.attack != "uap-nes"]) == {"ok"}
    assert cell(table, metric="linf").value.max() == pytest.approx(25 / 255)
    gains = cell(table, metric="gain", dataset="photos", attack="uap-square", model="piqe")
    direct, diagonal, across = (list(cell(gains, source=name).value) for name in ("", "piqe", "blur-effect"))
    assert direct == diagonal != across
    assert "at source blur-effect" in (tmp_path / "README.md").read_text()
    assert len(list(tmp_path.glob("plots/*.png"))) == 2


def test_a_perturbation_is_never_scored_on_its_training_images(tmp_path, pictures):
    copy = shutil.copytree(pictures, tmp_path / "copy")
    only = {"dataset": pictures, "training": copy, "attack": "uap-noise", "model": "piqe", "metric": "gain"}
    with pytest.raises(bench.UsageError, match=r"share \d+\.png"):
        bench.run("iqa-universal", size="smoke", only=only, jobs=1, out=tmp_path / "out")
