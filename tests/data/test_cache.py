"""Caches that are damaged, superseded or cleaned away."""

import hashlib
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import png, write_lmdb

from strcr import StrcrError
from strcr.cli import main
from strcr.data import cache_folders, file_hashes, rendered
from strcr.data.cache import CachedSet
from strcr.data.folder import Data
from strcr.data.stored import open_set
from strcr.presets import preset
from strcr.storage import cache_folder, locked

SMOKE = preset("smoke", rendered_words=3)


def stored(folder, levels):
    shutil.rmtree(folder, ignore_errors=True)
    images = [png(np.full((8, 8, 3), level, np.uint8)) for level in levels]
    return write_lmdb(folder, images, list(map(str, levels)))


def cached(folder, size=(32, 100)):
    return CachedSet(open_set(folder), "crops", size)


def crops_in_caches():
    """The size of each cache, in crops of 32 x 100."""
    return sorted((folder / "images.u8").stat().st_size // 9600 for folder in cache_folder().glob("crops-*"))


@pytest.fixture
def everything_noted(monkeypatch):
    """As if files were large and old. Returns the memo, which a new process would not have."""
    monkeypatch.setattr(file_hashes, "SETTLED_SECONDS", 0)
    monkeypatch.setattr(file_hashes, "NOTED_FROM", 0)
    monkeypatch.setattr(file_hashes, "_known", known := {})
    return known


DAMAGE = {
    "zeroed": lambda content: bytes(len(content)),
    "truncated": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "not text": lambda content: b"\xff\xfe\xfd" + content,
    "other JSON": lambda content: b"[1, 2]",
    "altered": lambda content: content.replace(b"1", b"2"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["images.u8", "index.json"])
def test_damaged_cache_is_built_again(tmp_path, caplog, name, damage):
    folder = stored(tmp_path / "set", [ord("1"), 1])
    fingerprint = cached(folder).fingerprint
    (file,) = cache_folder().glob(f"*/{name}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    again = cached(folder)
    assert again.fingerprint == fingerprint and again.labels == ["49", "1"]
    assert np.unique(again.images[0]) == 49 and np.unique(again.images[1]) == 1
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_hash_note_is_not_believed(tmp_path, everything_noted, damage):
    (file := tmp_path / "file").write_bytes(b"content")
    file_hashes.hash_file(file)
    (note,) = cache_folder().glob("hash-*")
    note.write_bytes(DAMAGE[damage](whole := note.read_bytes()))
    everything_noted.clear()
    assert file_hashes.hash_file(file) == hashlib.sha256(b"content").hexdigest()
    assert note.read_bytes() == whole


def test_untouched_cache_is_checked_without_being_read(tmp_path, monkeypatch, everything_noted):
    folder = stored(tmp_path / "set", [1, 2])
    built, checked = cached(folder), cached(folder)
    everything_noted.clear()
    monkeypatch.delattr(hashlib, "file_digest")
    assert cached(folder).fingerprint == built.fingerprint == checked.fingerprint


def test_changed_set_leaves_no_cache_of_its_past_at_any_size(tmp_path):
    cached(stored(tmp_path / "other", [9]))
    folder = stored(tmp_path / "set", [1, 2])
    cached(folder)
    cached(folder, (64, 100))
    assert crops_in_caches() == [1, 2, 4]
    cached(stored(folder, [1, 2, 3]))
    assert crops_in_caches() == [1, 3]


def test_set_that_outgrows_its_cache_leaves_none(tmp_path):
    for levels, expected in ([1, 2], [2]), ([1, 2, 3], []):
        data = Data(SMOKE.replace(data=stored(tmp_path / "set", levels), cache_crops=2))
        assert len(data.unlabeled) == len(levels) and crops_in_caches() == expected
        del data


def test_cache_of_two_copies_stays_until_both_have_changed(tmp_path):
    first = stored(tmp_path / "first", [1])
    cached(first)
    cached(second := shutil.copytree(first, tmp_path / "second"))
    cached(stored(first, [1, 2]))
    assert crops_in_caches() == [1, 2]
    cached(stored(second, [1, 2, 3]))
    assert crops_in_caches() == [2, 3]


def test_cache_of_a_deleted_set_goes_and_that_of_a_moved_one_stays(tmp_path):
    cached(stored(tmp_path / "deleted", [1]))
    cached(stored(tmp_path / "old", [1, 2]))
    shutil.rmtree(tmp_path / "deleted")
    cached((tmp_path / "old").rename(tmp_path / "moved"))
    cached(stored(tmp_path / "new", [1, 2, 3]))
    assert crops_in_caches() == [2, 3]


def render(**settings):
    return len(Data(SMOKE.replace(**settings)).labeled)


def test_words_of_an_older_generator_go_and_other_counts_stay(monkeypatch):
    assert [render(rendered_words=2), render()] == crops_in_caches() == [2, 3]
    for module in (rendered, cache_folders):
        monkeypatch.setattr(module, "generator_hash", lambda: "edited")
    assert [render(rendered_words=4)] == crops_in_caches()


def test_words_of_an_edited_word_list_go(tmp_path):
    for text in ("exit\n", "exit\nopen\n"):
        (tmp_path / "words.txt").write_text(text)
        assert [render(words=tmp_path / "words.txt")] == crops_in_caches()


def test_cache_that_another_process_uses_stays_until_it_ends(tmp_path, capsys):
    folder = stored(tmp_path / "set", [1, 2])
    code = (
        "import pathlib, sys; from strcr.data.cache import CachedSet\n"
        "from strcr.data.stored import open_set\n"
        "crops = CachedSet(open_set(pathlib.Path(sys.argv[1])), 'crops')\n"
        "print(flush=True); input(); print(crops.images.max())"
    )
    with subprocess.Popen([sys.executable, "-c", code, folder], stdin=-1, stdout=-1) as user:
        user.stdout.readline()
        cached(stored(folder, [1, 2, 3]))
        assert crops_in_caches() == [2, 3]
        assert main(["clean"]) == 0 and crops_in_caches() == [2]
        assert "in use: 1" in capsys.readouterr().out
        assert user.communicate(b"\n")[0].strip() == b"2"
    cached(folder)
    assert crops_in_caches() == [3]


def test_clean_leaves_a_cache_that_is_being_built():
    with locked(folder := cache_folder() / f"crops-{'0' * 16}"):
        (partial := folder / ".images.u8.partial").write_bytes(bytes(100))
        assert cache_folders.clean() == (0, 1) and partial.exists()
    assert cache_folders.clean() == (100, 0) and not folder.exists()


def test_cache_is_opened_safely_while_it_is_cleaned_away(tmp_path):
    source = open_set(stored(tmp_path / "set", [1, 2]))
    with ThreadPoolExecutor(2) as threads:
        opened = [threads.submit(lambda: CachedSet(source, "crops").images.max()) for _ in range(20)]
        while not all(future.done() for future in opened):
            cache_folders.clean()
            time.sleep(0.001)
    assert [future.result() for future in opened] == [2] * 20


def test_clean_says_what_it_freed_and_touches_nothing_else(tmp_path, home, capsys, everything_noted):
    assert main(["clean"]) == 0 and "Freed 0 bytes" in capsys.readouterr().out and not home.exists()
    cached(stored(tmp_path / "set", range(110)))
    names = ["supervised-1/model.safetensors", "cache/hash-browns.txt", "cache/crops-mine/images.u8"]
    kept = {home / "runs" / name for name in names}
    for file in kept:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    (cache_folder() / f"crops-{'0' * 16}").symlink_to("crops-mine")
    assert main(["clean"]) == 0 and "Freed 1.1 MB" in capsys.readouterr().out
    assert {path.resolve() for path in home.rglob("[!.]*") if path.is_file()} == kept
    assert len(open_set(tmp_path / "set")) == 110


def test_cache_that_does_not_fit_gives_both_sizes(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    with pytest.raises(StrcrError, match=r"needs 19\.2 kB in .*, which has 4\.1 kB free"):
        cached(stored(tmp_path / "set", [1, 2]))
