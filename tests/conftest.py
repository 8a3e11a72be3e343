import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_offline_cache(tmp_path_factory):
    """No test touches the user's cache or the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BENCH_OFFLINE", "1")
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data sets and weights."""
    folder = os.environ.get("BENCH_DATA")
    if not (folder and Path(folder).is_dir()):
        pytest.skip("needs the published data sets: set BENCH_DATA to their folder")
    return Path(folder)
