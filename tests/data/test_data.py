import contextlib
import itertools
import shutil

import lmdb
import numpy as np
import pytest
from conftest import png, write_lmdb
from hypothesis import given
from hypothesis import strategies as st
from tiny import END, PAD, TINY, pixels, write_data, write_set

from strcr import StrcrError
from strcr.charset import Charset
from strcr.data import batches, parallel
from strcr.data.batches import Pool
from strcr.data.cache import CachedSet
from strcr.data.folder import Data
from strcr.data.lmdb_set import LmdbSet

DIGITS = Charset("0123456789", 3)


def numbered(folder, numbers):
    """Each crop's grey level and label are its number."""
    images = [png(np.full((10, 10 + number, 3), number, np.uint8)) for number in numbers]
    return write_lmdb(folder, images, [str(number) for number in numbers])


def take(pool, size, steps, first=0):
    with contextlib.closing(pool.batches(size, first)) as stream:
        return list(itertools.islice(stream, steps))


def levels(taken):
    return [int(image[0, 0, 0]) for batch in taken for image in batch.images]


@pytest.fixture
def no_workers(monkeypatch):
    monkeypatch.setattr(batches, "ordered_map", lambda work, items, parallel: (work(item) for item in items))


@given(st.text("ab ж字-]^\\", min_size=1, max_size=5))
def test_labels_survive_encoding(label):
    charset = Charset("ab ж字-]^\\", 5)
    (row,) = charset.encode([label]).tolist()
    assert row[len(label) :] == [END] + [PAD] * (5 - len(label))
    assert charset.decode([row]) == [label]


@pytest.mark.parametrize("characters", ["caf\u00e9", "cafe\u0301"])
@pytest.mark.parametrize("label", ["caf\u00e9", "cafe\u0301"])
def test_accents_fit_the_charset_composed_or_not(characters, label):
    charset = Charset(characters, 5)
    assert charset.objection(label) is None
    assert charset.decode(charset.encode([label]).tolist()) == [characters]


def test_tree_of_lmdbs_reads_as_one_set(tmp_path):
    numbered(tmp_path / "tree" / "b" / "deep", [3, 4])
    numbered(tmp_path / "tree" / "a", [0, 1, 2])
    numbered(tmp_path / "tree" / "ab", [])
    (tmp_path / "tree" / "c").symlink_to(numbered(tmp_path / "elsewhere", [5]))
    tree, order = LmdbSet(tmp_path / "tree"), [5, 0, 3, 2, 3, 4]
    read = tree.read(np.array(order))
    assert len(tree) == 6 and read.labels == list(map(str, order)) and levels([read]) == order
    assert read.aspects == pytest.approx([1 + number / 10 for number in order])


def test_fingerprint_follows_content_and_not_place(tmp_path):
    original = numbered(tmp_path / "original", [1, 2])
    copied, changed = shutil.copytree(original, tmp_path / "copy"), numbered(tmp_path / "changed", [1, 3])
    for opened in (LmdbSet, lambda folder: CachedSet(LmdbSet(folder), "crops")):
        assert opened(original).fingerprint == opened(copied).fingerprint != opened(changed).fingerprint


def test_cache_is_decoded_once_and_rebuilt_when_the_set_changes(tmp_path, monkeypatch):
    folder = numbered(tmp_path / "set", [1, 2])
    CachedSet(LmdbSet(folder), "crops")
    with monkeypatch.context() as patch:
        patch.delattr(LmdbSet, "records")
        assert levels([CachedSet(LmdbSet(folder), "crops")]) == [1, 2]
    assert levels([CachedSet(LmdbSet(numbered(folder, [1, 7])), "crops")]) == [1, 7]


def test_batches_are_shuffled_passes_that_can_start_at_any_step(tmp_path):
    cached = CachedSet(LmdbSet(numbered(tmp_path / "set", range(10))), "crops")
    pool = Pool(cached, "labeled", DIGITS, seed=0)
    taken = take(pool, 4, 10)
    seen = levels(taken)
    passes = [seen[start : start + 10] for start in range(0, 40, 10)]
    assert all(sorted(one) == list(range(10)) for one in passes) and passes[0] != passes[1]
    assert DIGITS.decode(np.concatenate([batch.tokens for batch in taken]).tolist()) == list(map(str, seen))
    assert all(levels(take(pool, 4, 10 - first, first)) == seen[4 * first :] for first in range(10))
    assert levels(take(pool, 25, 1)) == seen[:25]
    assert levels(take(Pool(cached, "labeled", DIGITS, seed=1), 4, 10)) != seen


def test_streaming_through_workers_gives_the_batches_of_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "MAX_WORKERS", 2)
    config = TINY.replace(data=write_data(tmp_path / "data"))
    cached, streamed = (Data(config.replace(cache_crops=limit)).labeled for limit in (1000, 0))
    assert isinstance(cached, CachedSet) and not isinstance(streamed, CachedSet)
    first, second = (
        take(Pool(source, "labeled", Charset("abc", 5), 0), 4, 9, 2) for source in (cached, streamed)
    )
    np.testing.assert_equal([batch[:3] for batch in first], [batch[:3] for batch in second])


@pytest.fixture
def faulty(tmp_path):
    images = [png(np.full((8, 8, 3), number, np.uint8)) for number in range(1, 13)]
    labels = [*map(str, range(1, 9)), "12345", "x", "", None, "1", "2", "3"]
    return LmdbSet(write_lmdb(tmp_path / "faulty", [*images, b"junk", b"", None], labels))


def test_skipped_crops_are_counted_by_reason_and_never_trained_on(faulty):
    pool = Pool(CachedSet(faulty, "crops"), "labeled", DIGITS, 0)
    assert pool.skipped == {
        "label longer than max_length": 1,
        "character outside the charset": 1,
        "no label": 2,
        "corrupt image": 2,
        "missing image": 1,
    }
    assert set(levels(take(pool, 5, 6))) == set(range(1, 9))


def test_unlabeled_crops_are_skipped_only_for_their_images(faulty):
    pool = Pool(CachedSet(faulty, "crops"), "unlabeled", None, 0)
    assert pool.skipped == {"corrupt image": 2, "missing image": 1}
    assert set(levels(take(pool, 5, 6))) == set(range(1, 13))


@pytest.mark.usefixtures("no_workers")
def test_streaming_replaces_and_counts_faulty_crops_and_still_resumes(faulty):
    pool = Pool(faulty, "labeled", DIGITS, 0)
    taken = take(pool, 5, 6)
    assert [len(batch.images) for batch in taken] == [5] * 6 and set(levels(taken)) == set(range(1, 9))
    assert DIGITS.decode(np.concatenate([batch.tokens for batch in taken]).tolist()) == list(
        map(str, levels(taken))
    )
    assert len({reason for batch in taken for reason in batch.skipped}) == 5
    assert levels(take(pool, 5, 2, first=4)) == levels(taken[4:])


@pytest.mark.parametrize("cached", [True, False])
def test_mostly_unusable_set_is_refused_with_the_reason(faulty, cached):
    with pytest.raises(StrcrError, match=r"Most labeled crops.*outside the charset"):
        Pool(CachedSet(faulty, "crops") if cached else faulty, "labeled", Charset("abc", 3), 0)


@pytest.mark.usefixtures("no_workers")
@pytest.mark.parametrize("cached", [True, False])
def test_smaller_unlabeled_shares_are_subsets_of_larger_ones(tmp_path, cached):
    source = LmdbSet(numbered(tmp_path / "set", range(25)))
    source = CachedSet(source, "crops") if cached else source
    seen = [
        set(levels(take(Pool(source, "unlabeled", None, 0, share), 25, 2))) for share in (0.001, 0.28, 0.6, 1)
    ]
    assert list(map(len, seen)) == [1, 7, 15, 25]
    assert seen[0] < seen[1] < seen[2] < seen[3]


def test_each_test_subfolder_is_one_set_even_if_a_tree(tmp_path):
    root = write_data(tmp_path / "data")
    numbered(root / "test" / "tree" / "a", [1, 2])
    numbered(root / "test" / "tree" / "b", [3])
    tests = Data(TINY.replace(data=root)).tests
    assert {name: len(test) for name, test in tests.items()} == {"signs": 5, "tree": 3}


def test_supervised_run_needs_only_test_sets(tmp_path):
    write_set(tmp_path / "data" / "test" / "signs", 3, 0)
    data = Data(TINY.replace(data=tmp_path / "data", consistency=False, rendered_words=5))
    assert len(data.labeled) == 5 and data.validation is None and not data.simulated


def replace_set(root, name, make):
    shutil.rmtree(root / name)
    make(root / name)


def cut_short(root):
    file = root / "unlabeled" / "data.mdb"
    file.write_bytes(file.read_bytes()[:-4096])


def drop_count(root):
    with lmdb.open(str(root / "unlabeled")) as environment, environment.begin(write=True) as transaction:
        transaction.delete(b"num-samples")


FAULTS = {
    "no data folder at .*data": shutil.rmtree,
    "Rename it to test": lambda root: (root / "test").rename(root / "evaluation"),
    "test does not exist": lambda root: replace_set(root, "test", lambda at: at.symlink_to("unmounted")),
    "holds no images": lambda root: write_lmdb(root / "labeled" / "x", [None], ["a"]),
    r"no image that can be read.*1 × corrupt": lambda root: write_lmdb(root / "test" / "x", [b"x"], ["a"]),
    "has no unlabeled/": lambda root: shutil.rmtree(root / "unlabeled"),
    "Rename it to validation": lambda root: (root / "validation").rename(root / "val"),
    "Rename it to unlabeled": lambda root: (root / "unlabeled").rename(root / "unlabelled"),
    "Rename it to labeled": lambda root: (root / "labeled").rename(root / "labelled"),
    "train would not be used": lambda root: (root / "labeled").rename(root / "train"),
    "for all sets together": lambda root: write_set(root / "test" / "pooled", 2, 9),
    "2 of its 2 crops have no label": lambda root: write_lmdb(
        root / "test" / "x", [png(pixels(1)[0])] * 2, ["", " "]
    ),
    "extra holds no LMDB": lambda root: (root / "test" / "extra").mkdir(),
    "unlabeled is empty": lambda root: replace_set(root, "unlabeled", lambda at: write_lmdb(at, [])),
    "raw cannot be scored": lambda root: write_set(root / "test" / "raw", 2, 9, labeled=False),
    "validation cannot be scored": lambda root: replace_set(
        root, "validation", lambda at: write_set(at, 2, 9, labeled=False)
    ),
    "validation holds the test set signs": lambda root: shutil.copytree(
        root / "test" / "signs", root / "validation" / "more"
    ),
    "Cannot read the LMDB in .*unlabeled": lambda root: (root / "unlabeled" / "data.mdb").write_text(
        "junk" * 5000
    ),
    "cut short": cut_short,
    "num-samples": drop_count,
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_data_folder_is_refused_on_opening_with_the_cause(tmp_path, message):
    root = write_data(tmp_path / "data")
    FAULTS[message](root)
    with pytest.raises(StrcrError, match=message):
        Data(TINY.replace(data=root))
