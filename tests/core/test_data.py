"""Finding, downloading and showing data."""

import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bench import DataFile, Unavailable, UsageError

CONTENT = b"0.5\n1.5\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def requested():
    return []


@pytest.fixture
def file(lab, monkeypatch, requested):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested.append(self.path)
            self.send_response(200 if self.path == "/rows.txt" else 404)
            self.send_header("Content-Length", len(CONTENT))
            self.end_headers()
            self.wfile.write(CONTENT)

    monkeypatch.setenv("BENCH_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield DataFile("toy/rows.txt", SHA256, f"http://127.0.0.1:{server.server_port}/rows.txt")
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(file, requested, monkeypatch):
    assert file.fetch().read_bytes() == CONTENT
    file.fetch().write_bytes(b"half")
    assert len(requested) == 1
    assert file.fetch().read_bytes() == CONTENT
    monkeypatch.setenv("BENCH_OFFLINE", "1")
    assert file.fetch().read_bytes() == CONTENT
    assert len(requested) == 2


def test_a_bad_download_is_unavailable_and_not_kept(lab, file):
    with pytest.raises(Unavailable, match="its checksum is wrong"):
        replace(file, sha256="0" * 64).fetch()
    with pytest.raises(Unavailable, match=r"download failed \(HTTPError\); get it from http"):
        replace(file, url=file.url + ".gone").fetch()
    assert not [path for path in lab.cache.rglob("*") if path.is_file()]


def test_offline_and_supplied_files_make_no_request(lab, file, requested, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("BENCH_OFFLINE", "1")
        with pytest.raises(Unavailable, match="unset BENCH_OFFLINE"):
            file.fetch()
    monkeypatch.setenv("BENCH_DATA", str(lab.folder / "data"))
    supplied = lab.write("data/toy/rows.txt", "something else")
    with pytest.raises(UsageError, match="is not the published file"):
        file.fetch()
    supplied.write_bytes(CONTENT)
    assert file.fetch() == supplied
    assert not requested


def test_data_show_takes_a_name_or_a_path(lab):
    assert lab.bench("data", "show", "toy", "ramp").stdout == "rows: 50\nlargest value: 1.0\n"
    lab.write("rows.txt", "margin\n2\n3\n")
    shown = lab.bench("data", "show", "toy", "rows.txt", "--set", "skip=1", "--json").stdout
    assert json.loads(shown) == {"rows": 2, "largest_value": 3.0}
    for arguments, message in [
        ("toy rows.txt", "cannot read rows.txt: ValueError"),
        ("toy rows.txt --set skp=1", "did you mean 'skip'"),
        ("toy rmap", "did you mean 'ramp'"),
        ("tyo ramp", "did you mean 'toy'"),
    ]:
        assert message in lab.bench("data", "show", *arguments.split(), status=2).stderr
