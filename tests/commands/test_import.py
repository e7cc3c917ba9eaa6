"""`strcr import`, and the LMDB writer."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import lmdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from strcr.cli import main
from strcr.data import lmdb_writer
from strcr.data.images import open_image
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.sources import Rejections, Row, intact
from strcr.errors import StrcrError


def encoded(kind, seed=0):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (16, 40, 3), np.uint8)).save(file, kind)
    return file.getvalue()


def stored(folder):
    with lmdb.open(str(folder), readonly=True, lock=False) as store, store.begin() as transaction:
        numbers = range(1, int(transaction.get(b"num-samples")) + 1)
        pairs = [(transaction.get(b"image-%09d" % n), transaction.get(b"label-%09d" % n)) for n in numbers]
    return [(image, None if label is None else label.decode()) for image, label in pairs]


def run(*arguments):
    return main(["import", *map(str, arguments)])


@pytest.fixture
def crops(tmp_path):
    folder = tmp_path / "crops"
    folder.mkdir()
    for name, kind in {"a.jpg": "jpeg", "b.png": "png", "c.bmp": "bmp"}.items():
        (folder / name).write_bytes(encoded(kind))
    return folder


def test_images_are_stored_as_they_are_and_rejections_are_counted(crops, tmp_path, capsys):
    (crops / "cut.jpg").write_bytes(encoded("jpeg")[:-40])
    (crops / "cut.png").write_bytes(encoded("png")[:-400])
    Image.new("1", (10_000, 9_000)).save(crops / "huge.png")
    small, frame = encoded("jpeg"), b"\xff\xc0\0\x11\x08"
    (crops / "huge.jpg").write_bytes(small.replace(frame + b"\0\x10\0\x28", frame + b"\x30\0\x30\0"))
    names = ["a.jpg", "cut.jpg", "gone.jpg", "b.png", "cut.png", "huge.png", "huge.jpg", "c.bmp"]
    (crops / "gt.txt").write_text("".join(f"{name}\t00{n}\n" for n, name in enumerate(names)) + "\na.jpg\t\n")
    assert run(crops, tmp_path / "out") == 0
    assert stored(tmp_path / "out") == [(small, "000"), (encoded("png"), "003"), (encoded("bmp"), "007")]
    output, report = capsys.readouterr()
    assert "Stored 3 labeled crops" in output
    assert report.splitlines() == [
        "Rejected 6:",
        f"  2 corrupt image: line 2 ({crops}/cut.jpg), line 5",
        f"  2 image too large: line 6 ({crops}/huge.png), line 7",
        f"  1 missing image: line 3 ({crops}/gone.jpg)",
        f"  1 no label: line 10 ({crops}/a.jpg)",
    ]


def test_no_usable_row_is_an_error_that_leaves_nothing(crops, tmp_path, capsys):
    (tmp_path / "lists" / "may").mkdir(parents=True)
    file = tmp_path / "lists" / "may" / "gt.txt"
    file.write_text("a.jpg\tword\n")
    assert run(file, tmp_path / "new" / "out") == 1
    assert "--images DIR" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
    assert run(file, tmp_path / "new" / "out", "--images", crops) == 0


def test_only_an_lmdb_is_replaced_and_only_on_request(crops, tmp_path, capsys):
    out = tmp_path / "out"
    write_lmdb(out, [(encoded("png"), "old")])
    (out / "notes.md").write_text("mine")
    for arguments, message in [
        ((crops, out), "--overwrite"),
        ((out, crops, "--overwrite"), "is not an LMDB"),
        ((crops, crops, "--overwrite"), "is not an LMDB"),
        ((crops, crops / "a.jpg", "--overwrite"), "is not an LMDB"),
        ((out / "data.mdb", out, "--overwrite"), "is the source"),
        ((out, out / "copy"), "inside the source"),
        ((tmp_path, tmp_path / "other"), "both LMDBs and image files"),
    ]:
        assert run(*arguments) == 1
        assert message in capsys.readouterr().err
    assert run(out, tmp_path / "copy") == 0
    assert stored(out) == stored(tmp_path / "copy") == [(encoded("png"), "old")]
    assert run(crops, out, "--overwrite") == 0
    assert stored(out) == [(encoded(kind), None) for kind in ("jpeg", "png", "bmp")]
    assert sorted(file.name for file in out.iterdir()) == ["data.mdb", "notes.md"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", "a.jpg is blurry", "holds 3 images, but notes.txt has rows for only 1"),
        ("signs.csv", "z,STOP", "was not read as labels: signs.csv"),
    ],
)
def test_what_a_folder_leaves_unused_is_named(crops, tmp_path, capsys, name, text, message):
    (crops / name).write_text(text)
    assert run(crops, tmp_path / "out") == 0
    assert message in capsys.readouterr().err


def test_a_png_too_wide_for_training_is_rejected(crops, tmp_path, capsys):
    Image.new("1", (70_000, 2)).save(crops / "wide.png")
    assert run(crops, tmp_path / "out") == 0
    assert "1 image too large" in capsys.readouterr().err


def test_the_map_grows(tmp_path, monkeypatch):
    monkeypatch.setattr(lmdb_writer, "FIRST_MAP_BYTES", 2**15)
    monkeypatch.setattr(lmdb_writer, "COMMIT_BYTES", 2**17)
    records = [(b"%5000d" % number, str(number)) for number in range(300)]
    assert write_lmdb(tmp_path / "out", iter(records)) == 300
    assert stored(tmp_path / "out") == records


def test_a_failure_keeps_the_old_store(tmp_path):
    write_lmdb(tmp_path / "out", [(b"old", None)])
    with pytest.raises(StrcrError, match="no crop"):
        write_lmdb(tmp_path / "out", [], overwrite=True)
    assert stored(tmp_path / "out") == [(b"old", None)]


KILLED = """
import os, sys, pathlib, strcr.commands.import_
from strcr.data.lmdb_writer import write_lmdb
assert "torch" not in sys.modules
def records():
    yield from [(bytes(2**20), "new")] * 9
    os.kill(os.getpid(), 9)
write_lmdb(pathlib.Path(sys.argv[1]), records(), overwrite=True)
"""


@pytest.mark.parametrize("replacing", [False, True])
def test_a_killed_import_leaves_the_old_store_or_none(tmp_path, replacing):
    out = tmp_path / "out"
    if replacing:
        write_lmdb(out, [(b"old", None)])
    assert subprocess.run([sys.executable, "-c", KILLED, out]).returncode == -signal.SIGKILL
    assert stored(out) == [(b"old", None)] if replacing else not (out / "data.mdb").exists()
    write_lmdb(out, [(b"again", "a")], overwrite=replacing)
    assert stored(out) == [(b"again", "a")]
    assert [file.name for file in out.iterdir()] == ["data.mdb"]


def test_workers_keep_the_order(monkeypatch):
    monkeypatch.setattr(intact, "ROWS_ALONE", 3)
    monkeypatch.setattr(intact, "BATCH_BYTES", 4000)
    rows = [Row(n, b"junk" if n == 9 else encoded("png", n), str(n)) for n in range(20)]
    rejections = Rejections()
    records = list(intact.intact_records(rows, rejections))
    assert records == [(row.image, row.label) for row in rows if row.number != 9]
    assert str(rejections) == "  1 corrupt image: line 9"


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@given(st.integers(0, 2000), st.binary(max_size=3), st.integers(0, 2000))
def test_a_damaged_image_is_kept_only_if_training_can_read_it(kind, start, inserted, removed):
    whole = encoded(kind)
    damaged = whole[:start] + inserted + whole[start + removed :]
    rejections = Rejections()
    kept = list(intact.intact_records([Row(1, damaged)], rejections))
    assert open_image(damaged).mode == "RGB" if kept else rejections.counts.total() == 1


FORMATS = Path(os.environ.get("STRCR_REAL_DATA", "missing")).parent / "formats"


@pytest.mark.real_data
@pytest.mark.skipif(not FORMATS.is_dir(), reason="there is no formats/ beside STRCR_REAL_DATA")
@pytest.mark.parametrize(
    ("name", "count", "label_of"),
    [
        ("dtrb/gt.txt", 20, lambda line: line.split("\t")[1]),
        ("paddleocr/rec_gt_train.txt", 30, lambda line: line.split("\t")[1]),
        ("easyocr/labels.csv", 30, lambda line: line.split(",", 1)[1].strip()),
        ("icdar/gt.txt", 40, lambda line: line.split(", ", 1)[1][1:-1].replace('\\"', '"')),
        ("mjsynth/annotation.txt", 3, lambda line: line.split("_")[1]),
        ("mmocr/old_label.txt", 10, lambda line: line.split()[1]),
    ],
)
def test_other_toolkits_own_samples(tmp_path, name, count, label_of):
    file = FORMATS / name
    expected = [label_of(line) for line in file.read_text("utf-8-sig").splitlines()[-count:]]
    twins = ["old_label.jsonl", "labels.json", "imgs.lmdb"] if "mmocr" in name else ["."]
    for source in [file, *(file.parent / twin for twin in twins)]:
        assert run(source, tmp_path / "out", "--overwrite") == 0
        assert [label for _, label in stored(tmp_path / "out")] == expected
