"""Every model, attack and defense of the iqa domain beside its peers, in CPU time on one thread.

A peer that is not installed is passed over; docs/speed.md says how to get them. A full-reference model of ours gets
the reference's features ready made, as in an attack, and is timed without that too. Peers' networks that would need a
download are timed with untrained weights.
"""

import importlib
import time
from fractions import Fraction
from functools import partial
from unittest import mock

import av
import cv2
import numpy as np
import PIL.Image
import pytest
import torch

from bench.core.discovery.registry import Registry
from bench.core.errors import Unavailable
from bench.plugins.iqa import ImageSet, Model
from bench.plugins.iqa.api import Workbench
from bench.plugins.iqa.attacks.drago import tone_mapper
from bench.plugins.iqa.datasets.photos import photograph
from bench.plugins.iqa.images import compressed, grey
from bench.plugins.iqa.models import brisque, dists, niqe, vmaf

library = importlib.import_module
SIDES = pytest.mark.parametrize("side", [256, 810])


@pytest.fixture(autouse=True)
def _one_thread():
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with torch.no_grad():
        yield


def milliseconds(call):
    """The least of as many calls as fit in a tenth of a second, and at least two."""
    found = []
    while sum(found) < 0.1 or len(found) < 2:
        started = time.process_time()
        call()
        found.append(time.process_time() - started)
    return 1000 * min(found)


def compare(label, ours, peers, *images):
    """Prints our time beside each peer's. A peer is a function that builds a function of the images."""
    own, parts = milliseconds(ours), []
    for name, build in peers.items():
        try:
            theirs = milliseconds(partial(build(), *images))
        except ImportError:
            parts.append(f"{name} is not installed")
        else:
            parts.append(f"{name} {theirs:.3g} ms, {theirs / own:.1f}×")
    print(f"\n{label}: {own:.3g} ms; {'; '.join(parts) or 'no peer'}")


def on_tensors(function):
    return lambda *images: function(*(torch.tensor(image).permute(2, 0, 1)[None] / 255 for image in images))


def on_grey(function, **options):
    return lambda *images: function(*map(grey, images), **options)


def pyiqa(name, **options):
    return lambda: on_tensors(library("pyiqa").create_metric(name, device="cpu", **options))


def piq(name):
    return lambda: on_tensors(getattr(library("piq"), name))


def pyiqa_dists():
    untrained = library("torchvision").models.vgg16()
    with mock.patch("torchvision.models.vgg16", return_value=untrained):
        return pyiqa("dists", pretrained_model_path=str(dists.WEIGHTS.fetch()))()


def pytorch_msssim(name):
    function = getattr(library("pytorch_msssim"), name)
    return on_grey(lambda *lumas: function(*(torch.tensor(luma).float()[None, None] for luma in lumas)))


def libvmaf(version):
    """One running filter graph, which is handed a frame of each for every call."""
    graph, sources, times = av.filter.Graph(), [], iter(range(10**9))

    def push(*images):
        if not sources:
            measure = graph.add("libvmaf", model=f"version={version}", n_threads="0")
            for position, (height, width, _) in enumerate(map(np.shape, images)):
                sources.append(graph.add_buffer(width=width, height=height, format="yuv420p", time_base=Fraction(1)))
                sources[-1].link_to(measure, 0, position)
            measure.link_to(graph.add("buffersink"))
            graph.configure()
        now = next(times)
        for source, image in zip(sources, images, strict=True):
            frame = av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), format="yuv420p")
            frame.pts, frame.time_base = now, Fraction(1)
            source.push(frame)
        graph.pull()

    return push


def vmaf_torch(**options):
    network = library("vmaf_torch").VMAF(**options)
    return lambda *images: network(*(torch.from_numpy(vmaf.luma(image) + 128)[None, None] for image in images[::-1]))


def timm(name):
    return lambda: on_tensors(library("timm").create_model(name).eval().forward_features)


MODEL_PEERS = {
    "brisque": {
        "OpenCV": lambda: (
            cv2.quality.QualityBRISQUE.create(str(brisque.REGRESSOR.fetch()), str(brisque.RANGES.fetch())).compute
        )
    },
    "niqe": {"pyiqa": lambda: pyiqa("niqe", pretrained_model_path=str(niqe.PRISTINE.fetch()))()},
    "piqe": {"pypiqe": lambda: library("pypiqe").piqe, "pyiqa": pyiqa("piqe")},
    "blur-effect": {"scikit-image": lambda: on_grey(library("skimage.measure").blur_effect)},
    "eonss": {},
    "cnniqa": {},
    "vsfa": {"timm's backbone alone": timm("resnet50")},
    "clip-iqa": {"timm's backbone alone": timm("resnet50_clip_gap")},
    "psnr": {"OpenCV": lambda: cv2.PSNR},
    "ssim": {
        "OpenCV": lambda: on_grey(cv2.quality.QualitySSIM_compute),
        "scikit-image": lambda: on_grey(library("skimage.metrics").structural_similarity, gaussian_weights=True),
        "pytorch-msssim": partial(pytorch_msssim, "ssim"),
    },
    "ms-ssim": {"pytorch-msssim": partial(pytorch_msssim, "ms_ssim"), "pyiqa": pyiqa("ms_ssim")},
    "vif": {"pyiqa": pyiqa("vif")},
    "fsim": {"piq": piq("fsim"), "pyiqa": pyiqa("fsim")},
    "lpips-vgg": {"lpips": lambda: on_tensors(library("lpips").LPIPS(net="vgg", pnet_rand=True, verbose=False))},
    "dists": {"pyiqa": pyiqa_dists},
    "vmaf": {"libvmaf": partial(libvmaf, "vmaf_v0.6.1"), "vmaf-torch": vmaf_torch},
}
BACKBONES = ("vsfa", "clip-iqa", "lpips-vgg", "dists")


@pytest.mark.parametrize(
    ("name", "side"), [(name, side) for name in MODEL_PEERS for side in ([256] if name in BACKBONES else [256, 810])]
)
def test_models(name, side):
    try:
        model = Workbench(name).model
    except Unavailable as error:
        pytest.skip(str(error))
    reference = photograph("coffee", side)
    image = compressed(reference, 30)
    if not model.prepare:
        compare(f"{name} at {side}", partial(model.score, image), MODEL_PEERS[name], image)
        return
    features = model.prepare(reference)
    compare(f"{name} at {side}", partial(model.score, image, features), MODEL_PEERS[name], image, reference)
    print(f"the reference's features: {milliseconds(partial(model.prepare, reference)):.3g} ms")


def opencv_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_COLOR)


def opencv_resize(image):
    return cv2.resize(cv2.resize(image, None, None, 0.5, 0.5, cv2.INTER_AREA), image.shape[1::-1])


def torch_noise(image):
    return torch.randn(image.shape).mul_(2.55).add_(torch.from_numpy(image)).round_().clamp_(0, 255).byte()


DEFENSE_PEERS = {
    "jpeg": {"OpenCV": lambda: opencv_jpeg},
    "blur": {"OpenCV": lambda: partial(cv2.GaussianBlur, ksize=(3, 3), sigmaX=0.8)},
    "median": {"OpenCV": lambda: partial(cv2.medianBlur, ksize=3)},
    "resize": {"OpenCV": lambda: opencv_resize},
    "flip": {
        "OpenCV": lambda: partial(cv2.flip, flipCode=-1),
        "Pillow": lambda: lambda image: np.asarray(PIL.Image.fromarray(image).rotate(180)),
    },
    "noise": {
        "torch": lambda: torch_noise,
        "scikit-image": lambda: partial(library("skimage.util").random_noise, var=1e-4),
    },
}


@SIDES
@pytest.mark.parametrize("name", DEFENSE_PEERS)
def test_defenses(name, side):
    defense = next(plugin for plugin in Registry().of_kind("defense", "iqa") if plugin.name == name).load()
    image = photograph("coffee", side)
    compare(f"{name} at {side}", partial(defense, image, np.random.default_rng(0)), DEFENSE_PEERS[name], image)


@SIDES
def test_dragos_filter(side):
    image, setting = photograph("coffee", side), (0.7, 1.2, 0.85)
    values, tone_map = image.astype(np.float32) / 255, cv2.createTonemapDrago(*setting)
    peers = {"OpenCV": lambda: lambda: cv2.convertScaleAbs(tone_map.process(values), alpha=255)}
    compare(f"drago at {side}", partial(tone_mapper(image), *setting), peers)


@SIDES
@pytest.mark.parametrize("name", [plugin.name for plugin in Registry().of_kind("attack", "iqa")])
def test_attacks(name, side):
    """Only Square has an installable peer, in test_iqa.py. This is the cost of a query beside a trivial metric."""
    image, calls = photograph("coffee", side), []

    def metric(image):
        calls.append(None)
        return float(image[::16, ::16].sum())

    steps = {f"{name}.step": 1.0} if name.endswith("nes") else {}
    bench = Workbench(Model(metric, "higher", (0, 255)), name, limit=200, set=steps)
    started = time.process_time()
    bench.train(ImageSet({"only": image})) if bench.universal else bench.attack(image)
    print(f"\n{name} at {side}: {1000 * (time.process_time() - started) / len(calls):.3g} ms a query")
