import json
import os
from collections import Counter

import numpy as np
import pytest
from conftest import HOSTILE, png, write_lmdb

from strcr.config import Config
from strcr.data.audit import audit
from strcr.data.folder import Data
from strcr.data.leaks import COPY
from strcr.data.stored import open_set
from strcr.errors import StrcrError
from strcr.labelling import Labelling, with_answers
from strcr.labelling.choosing import Chooser
from strcr.portable.words import Word


def noise(seed, count):
    return [png(each) for each in np.random.default_rng(seed).integers(0, 256, (count, 16, 40, 3), np.uint8)]


CROPS = noise(0, 45)


class Guesser:
    read = 0

    def stream(self, images):
        for image in images:
            self.read += 1
            yield Word(str(sum(image)), 0.5, None, (0.9,) * 6)


def label(loop, purpose, count):
    questions = []
    while len(questions) < count and (question := loop.next(purpose)):
        loop.answer(question, f"w{question.row}")
        questions.append(question)
    return questions


def records(path):
    stored = open_set(path)
    return stored.records(np.arange(len(stored)))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def opened(folder, **settings):
    return Data(Config().replace(data=str(folder), **settings))


@pytest.fixture
def data(tmp_path):
    return write_lmdb(tmp_path / "data" / "unlabeled", CROPS).parent


@pytest.mark.parametrize("cache_crops", [1, 1000])
def test_answers_are_sets_at_once_and_tested_crops_are_not_trained_on(data, cache_crops):
    loop = Labelling(data, Guesser())
    tested, trained = label(loop, "test", 6), label(loop, "training", 5)
    assert records(data / "labeled") == [(CROPS[each.row], f"w{each.row}") for each in trained]
    sets = opened(data, cache_crops=cache_crops)
    assert (len(sets.labeled), len(sets.tests["random_sample"])) == (5, 6)
    assert sets.unlabeled.read(np.arange(len(CROPS))).problems == {each.row: COPY for each in tested}
    found = audit(data)
    assert not found.leaks and not found.duplicates


def test_real_leaks_are_still_refused(data):
    tested = label(Labelling(data, Guesser()), "test", 4)
    write_lmdb(data / "labeled", [each.image for each in tested] + noise(1, 9), ["a"] * 13)
    with pytest.raises(StrcrError, match="holds the test set random_sample"):
        _ = opened(data).labeled
    write_lmdb(data / "test" / "signs", CROPS[:5], ["a"] * 5)
    with pytest.raises(StrcrError, match="holds the test set signs"):
        _ = opened(data).unlabeled


def test_the_test_sample_does_not_depend_on_training_and_no_crop_is_in_both(tmp_path):
    first, second = (Labelling(write_lmdb(tmp_path / name, CROPS * 2), Guesser()) for name in "ab")
    trained = [each.image for each in label(first, "training", 99)]
    tested = [each.image for each in label(first, "test", 99)]
    assert tested == [each.image for each in label(second, "test", 99)]
    assert sorted(trained + tested) == sorted(CROPS)


@pytest.mark.parametrize("purpose", ["test", "training"])
def test_a_restart_goes_on_and_undo_takes_back(data, purpose):
    loop = Labelling(data, Guesser())
    [first] = label(loop, purpose, 1)
    loop.skip(second := loop.next(purpose))
    again = Labelling(data, Guesser())
    assert again.tally(purpose) == (1, 1) and again.next(purpose) == loop.next(purpose) != second
    assert [loop.undo(), loop.undo(), loop.undo()] == [second, first, None]
    assert loop.tally(purpose) == (0, 0) and loop.next(purpose) == first
    assert [path.name for path in data.glob("[!.]*")] == ["unlabeled"]


@pytest.mark.parametrize("text", [HOSTILE, '"a", b', "007", "1 2 3 4", "0.9", "ſü.png"])
def test_text_comes_back_as_it_was_typed(data, text):
    loop = Labelling(data, Guesser())
    loop.answer(loop.next("test"), text)
    assert opened(data).tests["random_sample"].read(np.arange(1)).labels == [text]


def test_what_no_set_could_hold_is_refused_and_edits_are_kept(data):
    loop = Labelling(data, Guesser())
    for text in (" ", "###", "a\tb", "a\ufffd"):
        with pytest.raises(StrcrError, match="Not saved"):
            loop.answer(loop.next("training"), text)
    label(loop, "training", 1)
    file = data / "labeled" / "labels.jsonl"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"label": "edited"}))
    label(loop, "training", 1)
    assert records(data / "labeled")[0][1] == "edited"


@pytest.mark.parametrize("kind", ["lmdb", "folder", "list", "read-only", "own sets"])
def test_a_source_without_room_is_left_as_it_is(tmp_path, home, monkeypatch, kind):
    root = source = tmp_path / "mine"
    if kind in ("folder", "list"):
        root.mkdir()
        for number, image in enumerate(CROPS):
            (root / f"{number}.png").write_bytes(image)
        if kind == "list":
            (source := root / "all.txt").write_text("".join(f"{n}.png\tx\n" for n in range(len(CROPS))))
    else:
        write_lmdb(root if kind == "lmdb" else root / "unlabeled", CROPS)
    if kind == "read-only":  # root may write anywhere
        monkeypatch.setattr(os, "access", lambda path, _: path != root)
    if kind == "own sets":
        write_lmdb(root / "labeled", CROPS[:9], ["own"] * 9)
        write_lmdb(root / "test", noise(2, 3), ["own"] * 3)
    before, loop = files(root), Labelling(source, Guesser())
    assert with_answers(source) == source
    asked = label(loop, "test", 3) + label(loop, "training", 4)
    assert files(root) == before and with_answers(source) == loop.folder and home in loop.folder.parents
    sets = opened(loop.folder)
    assert len(sets.unlabeled) == len(CROPS) and Labelling(loop.folder, Guesser()).tally("training") == (4, 0)
    if kind == "own sets":
        assert (len(sets.labeled), sorted(sets.tests)) == (13, ["random_sample", "test"])
        assert min(each.row for each in asked) >= 9


def test_only_so_many_crops_are_read(data):
    label(Labelling(data, reader := Guesser(), most_read=7), "training", 3)
    assert reader.read == 7


def test_doubtful_legible_and_varied_crops_are_chosen():
    rng = np.random.default_rng(0)

    def word(characters, text=None):
        text = text or "".join(rng.choice(list("ABCDEFGHJK0123456789"), len(characters)))
        return Word(text, float(np.prod(characters)), None, characters)

    doubtful = (0.99,) * 6 + (0.5,)
    kinds = {
        "sure": lambda: word((0.999,) * 7),
        "junk": lambda: word((0.2,) * 7),
        "stray": lambda: word((0.4,)),
        "one plate": lambda: word(doubtful, "AB123CD"),
        "useful": lambda: word(doubtful),
    }
    chooser, asked = Chooser([make() for make in kinds.values() for _ in range(100)], 0), []
    for _ in range(30):
        asked.append(chooser.best(asked))
    chosen = Counter(list(kinds)[place // 100] for place in asked)
    assert chosen["useful"] >= 24 and chosen["one plate"] <= 1
