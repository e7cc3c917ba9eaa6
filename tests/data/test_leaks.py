"""Copies of test crops in the other sets of a data folder."""

import io
import json

import numpy as np
import pytest
from conftest import png, write_lmdb
from PIL import Image
from tiny import TINY, pixels, write_data, write_set

from strcr import StrcrError
from strcr.cli import main
from strcr.data import batches, leaks
from strcr.data.batches import Pool
from strcr.data.cache import CachedSet
from strcr.data.folder import Data
from strcr.data.lmdb_set import LmdbSet

COPY = "copy of a test crop"
TESTED = pixels(10, 4)
CONFIG = TINY.replace(rendered_words=3)
cached_or_streamed = pytest.mark.parametrize("cache_crops", [1000, 0])


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    monkeypatch.setattr(batches, "ordered_map", lambda work, items, parallel: (work(item) for item in items))


@pytest.fixture
def root(tmp_path):
    write_set(tmp_path / "data" / "test" / "a", 10, 4)
    return tmp_path / "data"


def bmp(image):
    Image.fromarray(image).save(file := io.BytesIO(), "bmp")
    return file.getvalue()


def as_lmdb(folder, images):
    return write_lmdb(folder, list(map(bmp, images)), ["ab"] * len(images))


def as_files(folder, images):
    folder.mkdir()
    for number, image in enumerate(images):
        (folder / f"{number}.png").write_bytes(png(image))
    (folder / "gt.txt").write_text("".join(f"{number}.png\tab\n" for number in range(len(images))))


def opened(root, role, cache_crops=1000):
    return getattr(Data(CONFIG.replace(data=root, cache_crops=cache_crops, consistency=False)), role)


@cached_or_streamed
@pytest.mark.parametrize("store", [as_lmdb, as_files])
@pytest.mark.parametrize("role", ["labeled", "unlabeled", "validation"])
def test_test_set_under_another_role_is_refused_whatever_the_container(root, role, store, cache_crops):
    store(root / role, [*pixels(30, 1), *TESTED[::-1]])
    with pytest.raises(StrcrError, match=f"{role} holds the test set a, .* 10 of its 10"):
        opened(root, role, cache_crops)


def test_set_that_is_a_small_part_of_a_test_set_is_refused(root):
    as_files(root / "validation", TESTED[:2])
    with pytest.raises(StrcrError, match=r"holds the test set a in part, .* 2 of the 2 crops"):
        opened(root, "validation")


@cached_or_streamed
def test_stray_copies_are_counted_and_never_trained_on(root, cache_crops):
    as_lmdb(root / "unlabeled", [TESTED[0], *pixels(6, 1), TESTED[7]])
    pool = Pool(opened(root, "unlabeled", cache_crops), "unlabeled", None, 0)
    batch = next(pool.batches(8, 0))
    assert {image.tobytes() for image in batch.images} == {image.tobytes() for image in pixels(6, 1)}
    skipped = pool.skipped + batch.skipped
    assert skipped.keys() == {COPY} and (skipped[COPY] == 2 if cache_crops else skipped[COPY] >= 2)
    assert pool.crops.read(np.arange(8), (48, 160)).problems == {0: COPY, 7: COPY}


@cached_or_streamed
def test_stray_copies_are_taken_out_of_validation(root, cache_crops):
    as_lmdb(root / "validation", [TESTED[3], *pixels(4, 1)])
    validation = opened(root, "validation", cache_crops)
    crops = validation.read(np.arange(len(validation)))
    assert np.array_equal(crops.images, pixels(4, 1)) and not crops.problems


@cached_or_streamed
@pytest.mark.parametrize("role", ["labeled", "validation"])
def test_fingerprint_changes_only_when_copies_are_left_out(root, role, cache_crops):
    source = LmdbSet(as_lmdb(root / role, pixels(6, 1)))
    plain = (CachedSet(source, "crops") if cache_crops else source).fingerprint
    assert opened(root, role, cache_crops).fingerprint == plain
    as_lmdb(root / "test" / "b", [*pixels(4, 9), pixels(6, 1)[2]])
    without_one = opened(root, role, cache_crops).fingerprint
    as_lmdb(root / "test" / "c", pixels(4, 8))
    assert plain != without_one == opened(root, role, cache_crops).fingerprint


def test_blank_and_unreadable_crops_are_no_copies(tmp_path):
    blanks = [png(np.full((8, 8, 3), colour, np.uint8)) for colour in (0, 255, (200, 30, 30))]
    write_lmdb(tmp_path / "test" / "a", [*blanks, b"junk", png(TESTED[0])], ["ab"] * 5)
    write_lmdb(tmp_path / "unlabeled", [*blanks, b"junk"])
    assert opened(tmp_path, "unlabeled").problems == {3: "corrupt image"}


@pytest.fixture
def crops_read(monkeypatch):
    """How many crops have been fetched from each LMDB, by its name."""
    counts, records = {}, LmdbSet.records

    def counted(self, indices):
        counts[self.path.name] = counts.get(self.path.name, 0) + len(indices)
        return records(self, indices)

    monkeypatch.setattr(LmdbSet, "records", counted)
    return counts


def test_large_streamed_set_is_refused_from_a_sample(root, monkeypatch, crops_read):
    monkeypatch.setattr(leaks, "SEARCHED", 50)
    as_lmdb(root / "unlabeled", [*pixels(203, 1), *TESTED, *pixels(187, 2)])
    with pytest.raises(StrcrError, match="10 of its 10"):
        opened(root, "unlabeled", 0)
    assert crops_read["unlabeled"] < 80


def test_copy_that_the_sample_misses_is_left_out_when_it_is_met(root, monkeypatch):
    monkeypatch.setattr(leaks, "SEARCHED", 2)
    as_lmdb(root / "unlabeled", [*pixels(3, 1), TESTED[0], *pixels(3, 2)])
    assert opened(root, "unlabeled", 0).read(np.arange(7)).problems == {3: COPY}


def test_search_is_not_repeated(root, crops_read):
    as_lmdb(root / "unlabeled", [TESTED[0], *pixels(6, 1)])
    opened(root, "unlabeled")
    crops_read.clear()
    assert opened(root, "unlabeled").problems == {0: COPY}
    assert crops_read == {"a": 1, "unlabeled": 1}  # opening tries one image


def test_output_and_summary_count_the_copies(tmp_path, capsys):
    root = write_data(tmp_path / "data")
    for role in ("labeled", "validation"):
        as_lmdb(root / role / "more", pixels(5, 4)[:1])
    arguments = ["--data", str(root), "--out", str(tmp_path / "run"), "--set", "steps=1", "warm_steps=0"]
    assert main(["train", "--preset", "smoke", *arguments]) == 0
    skipped = json.loads((tmp_path / "run" / "summary.json").read_text())["skipped"]
    assert skipped == {"labeled": {COPY: 1}, "unlabeled": {}, "validation": {COPY: 1}}
    assert f"skipped validation crops: 1 × {COPY}" in capsys.readouterr().out
