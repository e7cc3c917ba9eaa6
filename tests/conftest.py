import io
import os
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

os.environ.setdefault("OMP_NUM_THREADS", "1")  # one thread a test worker; subprocesses inherit it
os.environ["HF_HUB_OFFLINE"] = "1"  # no test may reach the real hub

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
HOSTILE = "<b>&$x$"


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


def write_lmdb(folder, images, labels=None):
    """An image or a label of None is left out."""
    import lmdb

    folder.mkdir(parents=True, exist_ok=True)
    with lmdb.open(str(folder), map_size=2**26) as environment, environment.begin(write=True) as transaction:
        transaction.put(b"num-samples", str(len(images)).encode())
        for number, (image, label) in enumerate(zip(images, labels or [None] * len(images), strict=True), 1):
            if image is not None:
                transaction.put(b"image-%09d" % number, image)
            if label is not None:
                transaction.put(b"label-%09d" % number, label.encode())
    return folder


def words(seed, count):
    """Encoded images and their labels."""
    from strcr.data.synth import render_words

    rendered = render_words("simulated", seed, 0, count)
    return [png(image) for image in rendered.images], rendered.labels


def write_data_folder(root):
    write_lmdb(root / "unlabeled", words(11, 60)[0])
    write_lmdb(root / "validation", *words(12, 20))
    write_lmdb(root / "test" / "signs", *words(13, 24))
    write_lmdb(root / "test" / HOSTILE, words(14, 6)[0], [HOSTILE] * 6)
    return root


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a workspace of its own."""
    monkeypatch.setenv("STRCR_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("STRCR_REPORTS", raising=False)
    monkeypatch.delenv("STRCR_PPOCR", raising=False)
    return tmp_path / "home"


@pytest.fixture
def data_folder(tmp_path):
    return write_data_folder(tmp_path / "data")
