"""Against a loopback server, which holds small made-up sets under the real paths."""

import functools
import hashlib
import http.server
import shutil
import threading
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import png, write_lmdb

from strcr import StrcrError
from strcr.cli import main
from strcr.data import download as module
from strcr.data.download import blob_hash, download
from strcr.data.folder import Data
from strcr.data.stored import open_set
from strcr.presets import preset

SVT, IC15_TRAINING = "evaluation/benchmark/SVT/data.mdb", "validation/IC15_trainLmdb/data.mdb"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    for number, name in enumerate(module.BLOBS):
        images = [png(np.full((4, 4, 3), (number, crop, 0), np.uint8)) for crop in range(30)]
        made = write_lmdb(tmp_path_factory.mktemp("set"), images, [f"{number}-{n}" for n in range(30)])
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".zip":
            with zipfile.ZipFile(file, "w") as archive:
                archive.write(made / "data.mdb", f"{file.stem}/data.mdb")
        else:
            shutil.copyfile(made / "data.mdb", file)
    return root


@pytest.fixture
def server(published, tmp_path, monkeypatch):
    root, asked = shutil.copytree(published, tmp_path / "served"), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path.lstrip("/"))

    for name in module.BLOBS:
        content = (root / name).read_bytes()
        monkeypatch.setitem(
            module.BLOBS, name, hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
        )
    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as running:
        url = f"http://127.0.0.1:{running.server_port}"
        monkeypatch.setattr(module, "ORIGIN", url)
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=url, root=root, asked=asked)
        running.shutdown()


def records(path):
    stored = open_set(path)
    return stored.records(np.arange(len(stored)))


def test_hash_is_gits(tmp_path):
    (tmp_path / "file").write_bytes(b"test content\n")  # the example in the Git book
    assert blob_hash(tmp_path / "file") == "d670460b4b4aece5915caf5c68d12f560a9fe3e4"


def test_command_makes_a_data_folder(server, tmp_path, capsys):
    root = tmp_path / "new" / "data"
    assert main(["download", str(root), "--from", f"{server.url}/"]) == 0
    assert "test/SVTP" in capsys.readouterr().out and sorted(server.asked) == sorted(module.BLOBS)
    tests = Data(preset("smoke", data=root)).tests
    assert set(tests) == {"IIIT5k_3000", "SVT", "IC13_1015", "IC15_2077", "SVTP", "CUTE80"}
    assert len(records(root / "extra" / "IC13_857")) == len(records(root / "extra" / "IC15_1811")) == 30
    validation, unlabeled = dict(records(root / "validation")), dict(records(root / "unlabeled"))
    training = dict(records(server.root / "validation"))
    assert validation.items() < training.items() and 0 < len(validation) < len(unlabeled)
    assert unlabeled == dict.fromkeys(training.keys() - validation.keys())
    assert len(list(root.rglob("*.mdb"))) == 10


def test_rerun_fetches_only_what_is_damaged_and_splits_as_before(server, tmp_path):
    download(root := tmp_path / "data", server.url)
    before = records(root / "unlabeled")
    server.asked.clear()
    assert download(root, server.url) == [] == server.asked
    (root / "test" / "SVT" / "data.mdb").write_bytes(b"edited")
    shutil.rmtree(root / "unlabeled")
    assert download(root, server.url) == ["test/SVT", "unlabeled"] and len(server.asked) == 3
    assert (
        records(root / "test" / "SVT") == records(server.root / SVT) and records(root / "unlabeled") == before
    )
    assert [kept.read_bytes() for kept in root.rglob("replaced-*")] == [b"edited"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda file: file.unlink(), "404"), (lambda file: file.write_bytes(b"other"), "its hash is not")],
)
def test_failed_download_leaves_no_set_and_goes_on_later(server, published, tmp_path, spoil, message):
    spoil(server.root / IC15_TRAINING)
    with pytest.raises(StrcrError, match=message):
        download(root := tmp_path / "data", server.url)
    assert [path.name for path in root.iterdir()] == [".downloads"]
    with pytest.raises(StrcrError, match="holds no LMDB"):
        Data(preset("smoke", data=root))
    shutil.copyfile(published / IC15_TRAINING, server.root / IC15_TRAINING)
    server.asked.clear()
    assert len(download(root, server.url)) == 10 and server.asked == [IC15_TRAINING]


@pytest.mark.parametrize("name", ["unlabeled", "test/SVT"])
def test_users_own_set_is_never_replaced(server, tmp_path, name):
    own = write_lmdb(tmp_path / "data" / name, [b"mine"]) / "data.mdb"
    before = own.read_bytes()
    with pytest.raises(StrcrError, match="holds other data"):
        download(tmp_path / "data", server.url)
    assert own.read_bytes() == before and not server.asked


def test_mirror_must_be_a_web_address(tmp_path):
    with pytest.raises(StrcrError, match="must start with https://"):
        download(tmp_path, str(tmp_path))
