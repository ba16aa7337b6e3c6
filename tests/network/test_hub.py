"""The hub's own client, against a small server that stands in for the hub."""

import functools
import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub.file_download
import networks
import pytest

from detector.base.errors import DetectorError
from detector.features import Network


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        hub, name = self.server, self.path.rpartition("/")[2]
        hub.requests += 1
        if hub.fault == "silent":
            return
        if not self.path.startswith(("/someone/tiny/resolve/", "/timm/resnet10.tiny/resolve/")):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            return
        content = (hub.folder / name).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", ("cd" if "/resolve/older/" in self.path else "ab") * 20)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET" and not (hub.fault == "cut" and name == "model.safetensors"):
            self.wfile.write(content)

    do_GET = do_HEAD = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.fault, server.requests = networks.write_resnet(tmp_path / "tiny"), None, 0
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = {"endpoint": f"http://127.0.0.1:{server.server_port}", "token": False}
    for name, extra in (("hf_hub_download", address), ("try_to_load_from_cache", {})):
        local = functools.partial(getattr(huggingface_hub, name), cache_dir=tmp_path / "cache", **extra)
        monkeypatch.setattr(huggingface_hub, name, local)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address["endpoint"])
    template = address["endpoint"] + "/{repo_id}/resolve/{revision}/{filename}"
    for module in (huggingface_hub.constants, huggingface_hub.file_download):  # older clients copy it
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    assert huggingface_hub.hf_hub_url("a/b", "c").startswith(address["endpoint"])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # the client waits between its tries
    yield server
    server.shutdown()
    server.server_close()


def fetch(name="someone/tiny"):
    return Network(name, depth=2).fit()


def test_a_model_is_downloaded_once(hub):
    assert fetch().origin() == {"source": "huggingface.co/someone/tiny at abababababab", "licence": "cc0-1.0"}
    hub.requests = 0
    fetch()
    assert hub.requests == 0


def test_an_unknown_name(hub):
    with pytest.raises(DetectorError, match=r"no model someone/else.*check the name"):
        fetch("someone/else")


def test_no_connection(hub):
    hub.fault = "silent"
    with pytest.raises(DetectorError, match=r"Cannot reach the model hub.*model=FOLDER"):
        fetch()


def test_an_interrupted_download_can_be_repeated(hub):
    hub.fault = "cut"
    with pytest.raises(DetectorError, match=r"interrupted.*again"):
        fetch()
    hub.fault = None
    assert fetch().transform(networks.windows(1, 32)).any()


@pytest.mark.parametrize(
    ("name", "files"),
    [("someone/tiny", ["config.json", "model.safetensors"]), ("timm/resnet10.tiny", ["model.safetensors"])],
)
def test_weights_that_another_library_cached_need_no_connection(hub, name, files):
    for file in files:
        huggingface_hub.hf_hub_download(name, file)
    hub.fault = "silent"
    assert fetch(name).origin() == {"source": f"huggingface.co/{name} at abababababab", "licence": "unknown"}


def test_a_revision_is_pinned(hub):
    fetch()
    assert (
        Network("someone/tiny", depth=2, revision="older").fit().origin()["source"].endswith("cdcdcdcdcdcd")
    )
