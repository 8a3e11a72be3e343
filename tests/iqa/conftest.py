import os

import cv2
import numpy as np
import pytest
import torch

from bench.core.errors import Unavailable
from bench.plugins.iqa.api import Workbench
from bench.plugins.iqa.datasets.photos import photograph

# Read before the suite's own fixtures replace them.
_USERS_CACHE = os.environ.get("BENCH_CACHE")
_USERS_OFFLINE = os.environ.get("BENCH_OFFLINE", "0")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    cv2.setNumThreads(1)
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def photo():
    image = photograph("astronaut")
    image.flags.writeable = False
    return image


@pytest.fixture
def small(photo):
    return np.array(photo[40:88, 90:150])


@pytest.fixture(scope="session")
def iqa_data(real_data):
    if not (real_data / "iqa" / "calibration").is_dir():
        pytest.skip("needs the image-quality data and weights under BENCH_DATA/iqa")
    return real_data / "iqa"


@pytest.fixture
def model(request, monkeypatch):
    """Loads a model by name. Backbones come from the model hub, into the user's cache, unless the user is offline."""

    def load(name, device="cpu"):
        if name in ("brisque", "niqe", "eonss", "cnniqa", "vsfa", "mdtvsfa", "lpips-vgg", "dists", "vmaf", "vmaf-neg"):
            request.getfixturevalue("iqa_data")
        with monkeypatch.context() as patch:
            if name in ("vsfa", "mdtvsfa", "clip-iqa", "lpips-vgg", "dists"):
                patch.setenv("BENCH_OFFLINE", _USERS_OFFLINE)
                patch.setenv("BENCH_CACHE", _USERS_CACHE) if _USERS_CACHE else patch.delenv("BENCH_CACHE")
            try:
                return Workbench(name, device=device).model
            except Unavailable as error:
                pytest.skip(str(error))

    return load
