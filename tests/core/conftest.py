import sys

import pytest

from tests.core.lab import Lab


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(tmp_path)
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(lab.site)
    monkeypatch.chdir(tmp_path)
    yield lab
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(lab.site)):
            del sys.modules[name]
