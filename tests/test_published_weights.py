"""Where published weights come from. The hub is a stand-in on the loopback interface."""

import dataclasses
import hashlib
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from strcr import StrcrError, published
from strcr.published import DETECTOR, RECOGNIZER

FILES = {"inference.onnx": b"weights", "inference.yml": b"characters"}
PINNED = dataclasses.replace(
    RECOGNIZER, sha256={name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        if self.server.is_silent:
            self.server.closing.wait()
            return b""
        content = self.server.files.get(
            self.path.removeprefix(f"/{PINNED.repository}/resolve/{PINNED.revision}/")
        )
        self.send_response(200 if content else 503)
        content = content or b""
        self.send_header("X-Repo-Commit", PINNED.revision)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests = dict(FILES), []
        server.is_silent, server.closing = False, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        # huggingface_hub reads its environment variables only when it is imported.
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        published._say_once.cache_clear()
        yield server
        server.closing.set()
        server.shutdown()


def test_the_pinned_revision_is_downloaded_once(hub):
    file = PINNED.fetch()
    assert {name: file.with_name(name).read_bytes() for name in FILES} == FILES
    hub.requests.clear()
    assert PINNED.fetch() == file and not hub.requests


def test_a_file_with_another_hash_is_refused(hub):
    hub.files["inference.yml"] = b"other characters"
    with pytest.raises(StrcrError, match=r"inference\.yml.*SHA-256 differs"):
        PINNED.fetch()


@pytest.mark.skipif(not RECOGNIZER.rapidocr_copy(), reason="needs the extra `dev`")
@pytest.mark.parametrize("is_silent", [False, True])
def test_without_the_hub_rapidocrs_copy_serves_soon_and_is_named_once(hub, is_silent, monkeypatch, capsys):
    hub.files, hub.is_silent = {}, is_silent
    monkeypatch.setattr(published, "HUB_TIMEOUT", 0.5)
    start = time.monotonic()
    assert PINNED.fetch() == PINNED.fetch() == RECOGNIZER.rapidocr_copy()
    assert time.monotonic() - start < 10 and len(hub.requests) == 2
    assert capsys.readouterr().err.count("rapidocr's copy") == 1


def test_without_either_the_remedies_are_told(hub, monkeypatch):
    hub.files = {}
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(StrcrError, match=r"hub did not.*\[ppocr\].*STRCR_PPOCR.*start_from=pretrained"):
        PINNED.fetch()
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(StrcrError, match=r"huggingface_hub is not installed.*\[harvest\].*--detector"):
        DETECTOR.fetch()


@pytest.mark.parametrize(
    ("named", "recognizer", "detector"),
    [
        ("", "v6_rec_onnx/inference.onnx", "v6_det_onnx/inference.onnx"),
        ("", "v6_rec_small.onnx", "v6_det_small.onnx"),
        ("details", "details/inference.onnx", None),
        ("v6_det_onnx", None, "v6_det_onnx/inference.onnx"),
        ("mine.onnx", "mine.onnx", None),
    ],
)
def test_one_variable_names_either_model_or_both(tmp_path, monkeypatch, named, recognizer, detector):
    files = [name and tmp_path / name for name in (recognizer, detector)]
    for file in filter(None, files):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    monkeypatch.setenv("STRCR_PPOCR", str(tmp_path / named))
    assert [RECOGNIZER.named_by_variable(), DETECTOR.named_by_variable()] == files


def test_a_variable_that_names_no_model_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("STRCR_PPOCR", str(tmp_path / "absent"))
    with pytest.raises(StrcrError, match=r"STRCR_PPOCR is .*absent"):
        DETECTOR.named_by_variable()
