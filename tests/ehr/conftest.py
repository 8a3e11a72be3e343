import pytest
from click.testing import CliRunner

from bench.cli import main
from bench.plugins.ehr.datasets.simulated import simulated


@pytest.fixture(scope="session")
def cohort():
    return simulated(patients=3000, codes=40)


@pytest.fixture
def write(tmp_path):
    def write(text, name="records.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
