"""Every kind of source as a set, and as part of a data folder."""

import hashlib
import multiprocessing
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import lmdb
import numpy as np
import pytest
from conftest import png, write_lmdb

from strcr import StrcrError
from strcr.data import file_hashes, lmdb_set, lmdb_writer, parallel
from strcr.data.cache import CachedSet
from strcr.data.crops import chunks
from strcr.data.folder import Data, sets_to_score
from strcr.data.stored import open_set
from strcr.presets import preset
from strcr.storage import digest

SMOKE = preset("smoke", rendered_words=3)


def grey(level):
    return png(np.full((8, 8, 3), level, np.uint8))


def stored(folder, levels):
    return write_lmdb(folder, list(map(grey, levels)), list(map(str, levels)))


def loose(folder, levels, label_file=None):
    folder.mkdir(parents=True, exist_ok=True)
    for level in levels:
        (folder / f"{level}.png").write_bytes(grey(level))
    if label_file:
        rows = (f"{(folder / f'{level}.png').relative_to(label_file.parent)}\t{level}\n" for level in levels)
        label_file.write_text("".join(rows))
    return label_file or folder


def content(crop_set):
    crops = crop_set.read(np.arange(len(crop_set)))
    return list(zip(crops.images[:, 0, 0, 0].tolist(), crops.labels, strict=True))


def test_every_kind_of_source_reads_alike(tmp_path):
    import pyarrow.parquet

    table = {"image": [{"bytes": grey(level), "path": None} for level in (1, 2)], "text": ["1", "2"]}
    pyarrow.parquet.write_table(pyarrow.table(table), tmp_path / "set.parquet")
    label_file = loose(tmp_path / "listed" / "images", [1, 2], tmp_path / "listed" / "gt.txt")
    folder = stored(tmp_path / "lmdb", [1, 2])
    for path in (folder, folder / "data.mdb", label_file, label_file.parent, tmp_path / "set.parquet"):
        assert content(open_set(path)) == [(1, "1"), (2, "2")]
        assert open_set(path).records(np.array([1])) == [(grey(2), "2")]
    assert open_set(tmp_path / "listed" / "images").records(np.array([0])) == [(grey(1), None)]


def test_label_file_is_read_in_workers_and_from_another_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "MAX_WORKERS", 1)
    monkeypatch.chdir(tmp_path)
    listed = open_set(loose(tmp_path / "set", [1, 2], tmp_path / "set" / "gt.txt").relative_to(tmp_path))
    monkeypatch.chdir(tmp_path / "set")
    (crops,) = chunks(listed, (40, 64), parallel=True)
    assert crops.images.shape == (2, 40, 64, 3) and crops.labels == ["1", "2"] and not crops.problems


def test_lmdb_labels_are_composed(tmp_path):
    assert content(open_set(write_lmdb(tmp_path, [grey(1)], ["cafe\u0301"]))) == [(1, "caf\u00e9")]


@pytest.mark.parametrize("settled", [0, 2])
def test_fingerprint_of_a_label_file_follows_images_and_labels(tmp_path, monkeypatch, settled):
    monkeypatch.setattr(file_hashes, "SETTLED_SECONDS", settled)
    file = loose(tmp_path / "set", [1, 2], tmp_path / "set" / "gt.txt")
    seen = [open_set(file).fingerprint]
    assert open_set(shutil.copytree(file.parent, tmp_path / "copy")).fingerprint == seen[0]
    (file.parent / "2.png").write_bytes(grey(200) + b"\0")
    seen.append(open_set(file).fingerprint)
    file.write_text("1.png\t1\n2.png\tother\n")
    assert len({*seen, open_set(file).fingerprint}) == 3


def test_fingerprint_and_cache_keep_their_stored_names(tmp_path, home):
    folder = stored(tmp_path / "set", [1, 2])
    expected = digest([hashlib.sha256((folder / "data.mdb").read_bytes()).hexdigest()])
    assert open_set(folder).fingerprint == expected
    CachedSet(open_set(folder), "crops")
    assert (home / "runs" / "cache" / f"crops-{digest([2, expected])}" / "images.u8").exists()


def test_untouched_files_are_hashed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(file_hashes, "SETTLED_SECONDS", 0)
    paths = stored(tmp_path / "lmdb", [1]), loose(tmp_path / "crops", [1])
    first = [open_set(path).fingerprint for path in paths]
    monkeypatch.delattr(hashlib, "file_digest")
    monkeypatch.setattr("strcr.data.listed_set.hashlib", None)
    assert [open_set(path).fingerprint for path in paths] == first


def test_large_lmdb_is_known_by_a_sample_but_never_served_from_a_stale_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(lmdb_set, "SAMPLED_FROM", 0)
    monkeypatch.setattr(lmdb_set, "SAMPLED_RECORDS", 2)
    monkeypatch.delattr(lmdb_set, "hash_file")
    first, copy, changed = (
        stored(tmp_path / name, [1, 2, last]) for name, last in zip("abc", (3, 3, 4), strict=True)
    )
    assert open_set(first).fingerprint == open_set(copy).fingerprint != open_set(changed).fingerprint
    before = CachedSet(open_set(first), "crops").fingerprint
    shutil.rmtree(first)
    after = CachedSet(open_set(stored(first, [1, 7, 3])), "crops")
    assert content(after)[1] == (7, "7") and after.fingerprint != before


def test_read_only_lmdb_is_read_by_two_threads_and_left_untouched(tmp_path):
    folder = stored(tmp_path / "set", range(5))
    (folder / "lock.mdb").unlink()
    (folder / "data.mdb").chmod(0o444)
    folder.chmod(0o555)
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda _: content(open_set(folder)), range(60)))
    folder.chmod(0o755)
    assert results == [[(level, str(level)) for level in range(5)]] * 60
    assert [path.name for path in folder.iterdir()] == ["data.mdb"]


def test_rebuilt_lmdb_is_read_anew_and_not_through_the_old_set(tmp_path):
    old = open_set(stored(tmp_path / "set", [1, 2]))
    lmdb_writer.write_lmdb(tmp_path / "set", [(grey(9), "9")], overwrite=True)
    assert content(open_set(tmp_path / "set")) == [(9, "9")]
    with pytest.raises(StrcrError, match="changed since it was opened"):
        content(old)


def test_lmdb_that_the_user_holds_open_names_the_cause(tmp_path):
    with lmdb.open(str(stored(tmp_path, [1])), readonly=True):
        try:
            assert len(open_set(tmp_path)) == 1  # lmdb before version 2 allows it
        except StrcrError as error:
            assert "your own lmdb.open" in str(error)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_lmdb_is_read_in_workers_while_the_parent_reads_it(tmp_path, method):
    crop_set, done = open_set(stored(tmp_path / "set", [1, 2])), threading.Event()

    def keep_reading():
        while not done.wait(0.0001):
            crop_set.labels(np.zeros(500, int))

    with ThreadPoolExecutor(1) as thread, ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        reading = thread.submit(keep_reading)
        try:
            future = pool.submit(crop_set.read, np.array([1, 0]))
        finally:
            done.set()
        assert future.result(60).labels == ["2", "1"] and reading.exception() is None


def test_every_role_may_be_any_source(tmp_path):
    root = tmp_path / "data"
    loose(root / "Unlabeled", [1, 2, 3])
    loose(root / "validation", [4], root / "validation.txt")
    loose(root / "labeled" / "images", [5, 6], root / "labeled" / "gt.txt")
    loose(root / "test" / "pictures", [7], root / "test" / "signs.tsv")
    loose(root / "test" / "plates", [8], root / "test" / "plates" / "labels.txt")
    stored(root / "test" / "shops", [9])
    (root / "test" / "notes.txt").write_text("Taken in May.")
    data = Data(SMOKE.replace(data=root))
    assert content(data.unlabeled) == [(1, ""), (2, ""), (3, "")] and content(data.validation) == [(4, "4")]
    assert content(data.labeled) == [(5, "5"), (6, "6")]
    for tests in (data.tests, sets_to_score([root])):
        found = {name: content(test) for name, test in tests.items()}
        assert found == {"signs": [(7, "7")], "plates": [(8, "8")], "shops": [(9, "9")]}
    loose(root / "test" / "forgotten", [10])
    with pytest.raises(StrcrError, match="forgotten cannot be scored"):
        Data(SMOKE.replace(data=root))


def test_label_file_is_scored_under_its_folders_name_and_loses_no_row(tmp_path, caplog):
    file = loose(tmp_path / "signs" / "images", [1, 2, 3], tmp_path / "signs" / "gt.txt")
    (file.parent / "images" / "2.png").unlink()
    for path in (file, file.parent):
        assert sets_to_score([path])["signs"].read(np.arange(3)).problems == {1: "missing image"}
    assert "missing image: line 2" in caplog.text
    file.write_text(file.read_text() + "images/1.png\t\n")
    with pytest.raises(StrcrError, match=r"(?s)drop out of the score.*no label: line 4"):
        sets_to_score([file])
    assert len(open_set(file)) == 3


def test_copy_of_a_test_sets_crops_is_refused_as_unlabeled(tmp_path):
    loose(tmp_path / "unlabeled", [1, 2])
    loose(tmp_path / "test", [1, 2], tmp_path / "test" / "gt.txt")
    with pytest.raises(StrcrError, match="holds the test set"):
        Data(SMOKE.replace(data=tmp_path))


@pytest.mark.parametrize(
    ("make", "warned"),
    [
        (lambda at: loose(at / "day1", [1, 2]).parent, False),
        (lambda at: loose(at / "unlabeled", [1, 2]).parent, False),
        (lambda at: write_lmdb(at, [grey(1), grey(2)]), False),
        (lambda at: stored(at, [1, 2]), True),
        (lambda at: loose(at, [1, 2], at / "gt.txt"), True),
        (lambda at: loose(at, [1, 2], at / "train.txt").parent, True),
    ],
)
def test_unlabeled_crops_alone_are_enough(tmp_path, caplog, make, warned):
    data = Data(SMOKE.replace(data=make(tmp_path / "data")))
    assert [level for level, _ in content(data.unlabeled)] == [1, 2]
    assert data.tests == {} and data.validation is None and data.rendered is None and not data.simulated
    assert ("are not used" in caplog.text) == warned


@pytest.mark.parametrize("name", ["train", "Val", "test_images", "unlabelled", "valid.txt"])
def test_misnamed_data_folder_is_not_taken_for_a_folder_of_crops(tmp_path, name):
    loose(tmp_path / "images", [1], tmp_path / name) if "." in name else loose(tmp_path / name, [1])
    with pytest.raises(StrcrError, match=f"{name} makes .* look like a data folder"):
        Data(SMOKE.replace(data=tmp_path))


def test_rendered_words_join_labeled_crops_when_asked(tmp_path):
    stored(tmp_path / "data" / "labeled", [1])
    config = SMOKE.replace(data=tmp_path / "data", consistency=False)
    plain, mixed = Data(config), Data(config.replace(rendered_share=0.5))
    assert plain.rendered is None
    assert [row[:2] for row in mixed.inventory()] == [("labeled", 1), ("rendered", 3)]
    added = {"rendered": mixed.rendered.fingerprint}
    assert mixed.training_fingerprints(False) == plain.training_fingerprints(False) | added


def test_each_image_size_has_its_own_cache(tmp_path):
    config = SMOKE.replace(data=stored(tmp_path / "set", [1, 2]))
    usual, wide = Data(config).unlabeled, Data(config.replace(image_size="48x200")).unlabeled
    assert (usual.images.shape, wide.images.shape) == ((2, 32, 100, 3), (2, 48, 200, 3))
    np.testing.assert_array_equal(usual.read(np.arange(2), (48, 200)).images, wide.images)


def test_labeled_crops_are_rendered_only_without_a_labeled_set(tmp_path):
    stored(tmp_path / "data" / "labeled", [1])
    assert Data(SMOKE).labeled_is_rendered
    assert not Data(SMOKE.replace(data=tmp_path / "data", consistency=False)).labeled_is_rendered


def test_rendered_share_without_labeled_crops_is_refused(tmp_path):
    for data in (None, stored(tmp_path / "crops", [1])):
        with pytest.raises(StrcrError, match=r"rendered_share .* has no labeled/"):
            Data(SMOKE.replace(data=data, rendered_share=0.5))


def test_large_test_set_is_known_by_every_label_and_a_large_training_set_by_its_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(lmdb_set, "SAMPLED_FROM", 0)
    monkeypatch.setattr(lmdb_set, "SAMPLED_RECORDS", 2)
    root, seen = tmp_path / "data", []
    unlabeled = stored(root / "unlabeled", [7, 8, 9])
    for label in "bx":
        shutil.rmtree(root / "test", ignore_errors=True)
        write_lmdb(root / "test" / "a", list(map(grey, [1, 2, 3])), ["a", label, "c"])
        data = Data(SMOKE.replace(data=root, cache_crops=0))
        seen.append(data.tests["a"].fingerprint)
    assert seen[0] != seen[1] == sets_to_score([root])["a"].fingerprint
    assert data.training_fingerprints(True)["unlabeled"] == digest(open_set(unlabeled).part_hashes)
    whole = digest([hashlib.sha256((unlabeled / "data.mdb").read_bytes()).hexdigest()])
    assert data.training_fingerprints(True, whole=True)["unlabeled"] == whole
