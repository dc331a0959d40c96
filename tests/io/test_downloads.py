import threading
import time
import zipfile
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from particlelab import InputError, download
from particlelab.core.files import hash_file
from particlelab.io.downloads import MAX_RETRIES, DatasetFile, Download, _extract_member


class FileServer(ThreadingHTTPServer):
    """A loopback server for `directory`, whose next responses fail as `failures` specifies."""

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), FailingRequestHandler)
        self.directory = directory
        self.failures = []
        self.request_count = 0


class FailingRequestHandler(SimpleHTTPRequestHandler):
    def __init__(self, request, client_address, server):
        super().__init__(request, client_address, server, directory=server.directory)

    def do_GET(self):
        self.server.request_count += 1
        match self.server.failures.pop(0) if self.server.failures else None:
            case "unavailable":
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
            case "disconnected":
                self.close_connection = True
            case "truncated":
                with self.send_head() as file:
                    self.wfile.write(file.read(3))
            case None:
                super().do_GET()


def write_archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"repository-abc/{name}", content)


@pytest.fixture(autouse=True)
def skip_retry_delay(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)


@pytest.fixture(name="server")
def start_server(tmp_path):
    directory = tmp_path / "served"
    directory.mkdir()
    (directory / "dataset.zip").write_bytes(b"published")
    write_archive(directory / "archive.zip", {"train/a/1.png": b"one", "train/b/2.png": b"two"})
    with FileServer(directory) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(name="downloads")
def list_served_downloads(server, tmp_path):
    _extract_member(server.directory / "archive.zip", "train/", tmp_path / "expected.zip")
    copied = DatasetFile("one.zip", hash_file(server.directory / "dataset.zip"))
    extracted = DatasetFile("two.zip", hash_file(tmp_path / "expected.zip"), "train/")
    base_url = f"http://127.0.0.1:{server.server_port}"
    return [
        Download("dataset.zip", f"{base_url}/dataset.zip", (copied,)),
        Download("archive.zip", f"{base_url}/archive.zip", (extracted,)),
    ]


def test_download_accepts_rebuilt_archive_with_extra_members(server, downloads, tmp_path):
    members = {"train/b/2.png": b"two", "README": b"", "train/a/1.png": b"one"}
    write_archive(server.directory / "archive.zip", members)
    copied_path, extracted_path = download(tmp_path / "data", downloads=downloads)
    assert copied_path.read_bytes() == b"published"
    assert zipfile.ZipFile(extracted_path).namelist() == ["a/1.png", "b/2.png"]


def test_download_uses_mirror_and_skips_intact_files(server, downloads, tmp_path):
    mirror = server.directory.rename(tmp_path / "mirror")
    paths = download(tmp_path / "data", mirror, downloads)
    assert download(tmp_path / "data", downloads=downloads) == paths
    assert server.request_count == 0


def test_download_rejects_and_discards_changed_content(server, downloads, tmp_path):
    members = {"train/a/1.png": b"changed", "train/b/2.png": b"two"}
    write_archive(server.directory / "archive.zip", members)
    with pytest.raises(InputError, match="checksum differs"):
        download(tmp_path / "data", downloads=downloads)
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["one.zip"]


def test_download_preserves_existing_file_with_same_name(downloads, tmp_path):
    (tmp_path / "one.zip").write_bytes(b"user data")
    with pytest.raises(InputError, match="Move or delete"):
        download(tmp_path, downloads=downloads)
    assert (tmp_path / "one.zip").read_bytes() == b"user data"


def test_download_suggests_mirror_after_failure(server, downloads, tmp_path):
    (server.directory / "dataset.zip").unlink()
    with pytest.raises(InputError, match=r"404.*--mirror"):
        download(tmp_path / "data", downloads=downloads)


@pytest.mark.parametrize("failure_count", [1, 2])
@pytest.mark.parametrize("failure", ["unavailable", "disconnected", "truncated"])
def test_download_retries_failed_requests(server, downloads, tmp_path, failure, failure_count):
    server.failures = [failure] * failure_count
    (path,) = download(tmp_path / "data", downloads=downloads[:1])
    assert path.read_bytes() == b"published"
    assert server.request_count == failure_count + 1


def test_download_stops_after_max_retries(server, downloads, tmp_path):
    server.failures = ["unavailable"] * (MAX_RETRIES + 1)
    with pytest.raises(InputError, match=r"503.*--mirror"):
        download(tmp_path / "data", downloads=downloads)
    assert server.request_count == MAX_RETRIES + 1
    assert not (tmp_path / "data").exists()
