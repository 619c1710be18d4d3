"""Encoders by name, through the hub's own client and a small server that stands in for the hub."""

import hashlib
import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest import mock

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from segtrain.acoustic.pretrained.files import locate
from segtrain.acoustic.pretrained.hub import HubModel
from segtrain.base.errors import SegtrainError
from segtrain.base.progress import Progress
from tests.helpers import write
from tests.tiny_encoders import save_extractor, save_processor

COMMIT = "1" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves `server.folder` as the model a/b, but for the files in `server.failing`."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        name = self.path.rpartition("/")[2]
        content = self.content(name)
        failure = self.server.failing.get(name)
        self.send_response(failure or (404 if content is None else 200))
        if content is None and not failure:
            self.send_header("X-Error-Code", "EntryNotFound")
        if failure == 401:
            self.send_header("X-Error-Message", "Invalid credentials in Authorization header")
        content = content or b""
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def content(self, name):
        files = {path.name: path.read_bytes() for path in self.server.folder.iterdir()}
        if "/tree/" in self.path:
            listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": "0" * 40} for name in files]
            return json.dumps(listing).encode()
        if self.path.startswith("/api/"):
            return json.dumps({"id": "a/b", "sha": COMMIT}).encode()
        return files.get(name)

    def log_message(self, *_):
        pass


class Recorded(Progress):
    def __init__(self):
        self.shares, self.warnings = [], []

    def start(self, label, total):
        self.done, self.total = 0, total

    def advance(self, amount=1, note=None):
        self.done += amount
        self.shares.append(self.done / self.total)

    def warn(self, message):
        self.warnings.append(message)


@pytest.fixture
def hub(encoders, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder = shutil.copytree(encoders / "hubert", tmp_path / "published")  # Its weights are in parts.
        server.requests, server.failing = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(_http, "time", mock.Mock(wraps=time, sleep=lambda _: None))  # Between its retries.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def save_nothing(folder, **settings):
    pass


@pytest.mark.parametrize("save", [save_processor, save_extractor, save_nothing])
def test_a_name_gives_what_its_folder_gives_and_is_fetched_once(save, hub):
    save(hub.folder, do_normalize=False)
    files = locate("a/b", Progress())
    assert (files.normalises, files.spec.revision) == (save is save_nothing, COMMIT)
    assert files.spec.checksum == locate(str(hub.folder), Progress()).spec.checksum
    hub.requests.clear()
    assert locate("a/b", Progress()) == files
    assert hub.requests == []


@pytest.mark.parametrize("save", [save_processor, save_extractor, save_nothing])
def test_a_model_from_hf_download_needs_no_network(save, hub):
    save(hub.folder, do_normalize=False)
    huggingface_hub.snapshot_download("a/b", endpoint=hub.url)
    hub.requests.clear()
    progress = Recorded()
    assert locate("a/b", progress).normalises == (save is save_nothing)
    assert hub.requests == progress.warnings == []


def test_a_cache_that_does_not_list_the_models_files_serves_offline(hub, tmp_path, monkeypatch):
    shutil.copytree(hub.folder, tmp_path / "cache/models--a--b/snapshots" / COMMIT)  # As older clients left it.
    write(tmp_path / "cache/models--a--b/refs/main", COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    progress = Recorded()
    assert locate("a/b", progress).normalises
    assert "the cache has no preprocessor_config.json" in progress.warnings[0]


def test_a_configuration_that_exists_is_never_replaced_by_defaults(hub, monkeypatch):
    save_extractor(hub.folder, do_normalize=False)
    huggingface_hub.snapshot_download("a/b", endpoint=hub.url, ignore_patterns="preprocessor*")
    hub.failing["preprocessor_config.json"] = 503
    with pytest.raises(SegtrainError, match="try again later"):
        locate("a/b", Progress())
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SegtrainError, match="unset HF_HUB_OFFLINE"):
        locate("a/b", Progress())


@pytest.mark.parametrize("file_name", ["config.json", "preprocessor_config.json"])
@pytest.mark.parametrize(
    ("status", "message"),
    [
        (429, "too many requests .*; wait a few minutes, or set HF_TOKEN"),
        (500, r"out of order \(HTTP 500\); try again later"),
        (503, r"out of order \(HTTP 503\); try again later"),
        (401, "refuses the token; .*HF_TOKEN"),
        (403, r"refused \(HTTP 403\); check the name"),
    ],
)
def test_each_failure_of_the_hub_has_its_own_remedy(status, message, file_name, hub):
    hub.failing[file_name] = status
    with pytest.raises(SegtrainError, match=message):
        locate("a/b", Progress())


def test_a_mirror_need_not_say_what_it_has_not_found(hub):
    hub.failing = dict.fromkeys(["model.safetensors", "preprocessor_config.json", "processor_config.json"], 404)
    assert locate("a/b", Progress()).spec.checksum == locate(str(hub.folder), Progress()).spec.checksum


def test_a_download_that_breaks_off_is_not_taken_for_a_wrong_name(hub, monkeypatch):
    def break_off(*_, **__):
        raise RuntimeError("CAS service error\nat chunk 7")

    monkeypatch.setattr(file_download, "http_get", break_off)
    with pytest.raises(SegtrainError, match=r"its download failed \(CAS service error\); run the command again"):
        locate("a/b", Progress())


def test_xets_two_bars_fill_ours_once(hub, monkeypatch):
    def fetch_as_xet_does(url, file, *, tqdm_class, **_):
        with XetDownloadProgressReporter(reconstruction_desc="", total=100, log_level=0, tqdm_class=tqdm_class) as bars:
            for received, written in [(25, 0), (50, 50), (75, 50), (110, 100)]:
                counts = {"total_transfer_bytes_completed": received, "total_bytes_completed": written}
                rates = {"total_transfer_bytes_completion_rate": 1, "total_bytes_completion_rate": 1}
                bars.update_progress(SimpleNamespace(total_bytes=100, **counts, **rates))

    monkeypatch.setattr(file_download, "http_get", fetch_as_xet_does)
    progress = Recorded()
    HubModel("a/b", None, progress, "--pretrained").files("config.json")
    assert sorted(set(progress.shares)) == [0.25, 0.5, 0.75, 1]
