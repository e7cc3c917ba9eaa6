"""Questions about the crops of an unlabeled set, each saved as soon as it is answered."""

import itertools
import json
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from strcr.data.crops import Indices, evenly_spaced, pieces
from strcr.data.harvest.origins import Origin, origin_of
from strcr.data.leaks import pixel_hash
from strcr.data.sources.source import text_problem
from strcr.data.stored import StoredSet, open_set
from strcr.errors import StrcrError
from strcr.labelling.answers import FORMAT, AnswerSet
from strcr.labelling.choosing import Chooser
from strcr.labelling.folder import PLACES, AnswerFolder
from strcr.portable.reading import BaseReader
from strcr.portable.words import Word
from strcr.progress import progress_bar
from strcr.storage import check_format, locked, write_json

Purpose = Literal["test", "training"]

MOST_READ = 2000  # crops among which those for training are chosen
MOST_DRAWN = 20_000  # crops of any one set that are ever looked at
SKIPPED = ".skipped.json"


class Question(NamedTuple):
    purpose: Purpose
    key: str  # a hash of the crop's pixels, which names its file
    row: int  # in the unlabeled set, from 0
    image: bytes
    reading: Word
    origin: Origin | None


class Tally(NamedTuple):
    labeled: int
    skipped: int


class Labelling:
    """A crop's pixels decide whether it may serve for testing (one in three) or for training.

    So no crop is in both, and taking the hard ones for training never makes the test sample easier.
    """

    def __init__(
        self, data: str | Path, recognizer: BaseReader, most_read: int = MOST_READ, seed: int = 0
    ) -> None:
        """`data` is a data folder or any unlabeled source. Answers go to the data folder `self.folder`."""
        self._home = AnswerFolder(data)
        self.folder, self.most_read = self._home.path, most_read
        self._given = self._home.given_sets()
        if "unlabeled" not in self._given:
            raise StrcrError(f"{data} has no unlabeled/, so there is nothing to label.")
        self.crops = open_set(self._given.pop("unlabeled"), labeled=False)
        self._recognizer, self._seed = recognizer, seed
        self._sets = {purpose: AnswerSet(self.folder / place) for purpose, place in PLACES.items()}
        self._test_rows: dict[str, int] = {}
        self._test_draws = self._drawn("test")
        self._history: list[Question] = []
        if self.folder.exists():
            self._home.prepare()

    def next(self, purpose: Purpose) -> Question | None:
        """The same question until it is answered or skipped. None when no crop is left for the purpose."""
        if purpose not in PLACES:
            raise StrcrError(f"The purpose is 'test' or 'training', not {purpose!r}.")
        self._sets[purpose].require_own()
        done = {*self._sets[purpose].labels(), *self._skipped()[purpose]}
        return self._next_for_test(done) if purpose == "test" else self._next_for_training(done)

    def answer(self, question: Question, text: str) -> None:
        label = unicodedata.normalize("NFC", text.strip())
        unknown = "it holds the sign for an unknown character" * ("\N{REPLACEMENT CHARACTER}" in label)
        if problem := text_problem(label) or unknown:
            raise StrcrError(f"Not saved: {problem}. Type the text, or skip the crop.")
        self._record(question, label, skipped=False)
        self._history.append(question)

    def skip(self, question: Question) -> None:
        """For a crop with no legible text. It is counted, and not asked about again."""
        self._record(question, None, skipped=True)
        self._history.append(question)

    def undo(self) -> Question | None:
        """Take back the latest answer or skip of this object, and give its question."""
        if not self._history:
            return None
        self._record(self._history[-1], None, skipped=False)
        return self._history.pop()

    def tally(self, purpose: Purpose) -> Tally:
        return Tally(len(self._sets[purpose].labels()), len(self._skipped()[purpose]))

    def __str__(self) -> str:
        test, training = self.tally("test"), self.tally("training")
        return (
            f"For testing: {test.labeled:,} labeled, {test.skipped:,} skipped. "
            f"For training: {training.labeled:,} labeled, {training.skipped:,} skipped."
        )

    def _next_for_test(self, done: set[str]) -> Question | None:
        for key, row in itertools.chain(self._test_rows.copy().items(), self._test_draws):
            self._test_rows[key] = row
            if key not in done:
                return self._question("test", key, row, *self._recognizer.stream([self._image(row)]))
        return None

    def _next_for_training(self, done: set[str]) -> Question | None:
        drawn, words, chooser = self._candidates
        best = chooser.best([place for place, (key, _) in enumerate(drawn) if key in done])
        return None if best is None else self._question("training", *drawn[best], words[best])

    @cached_property
    def _candidates(self) -> tuple[list[tuple[str, int]], list[Word], Chooser]:
        drawn, words = list(itertools.islice(self._drawn("training"), self.most_read)), []
        with progress_bar("reading crops to choose from", len(drawn), "crop") as bar:
            for word in self._recognizer.stream(self._image(row) for _, row in drawn):
                words.append(word)
                bar.update()
        return drawn, words, Chooser(words, self._seed)

    def _drawn(self, purpose: Purpose) -> Iterator[tuple[str, int]]:
        """The keys and rows of distinct crops in random order, less those that the user's sets hold."""
        count, seen = len(self.crops), set(self._given_keys)
        rows = np.random.default_rng(self._seed).choice(count, min(count, MOST_DRAWN), replace=False)
        for key, row in _keyed(self.crops, rows):
            if key not in seen and (int(key, 16) % 3 == 0) == (purpose == "test"):
                seen.add(key)
                yield key, row

    @cached_property
    def _given_keys(self) -> set[str]:
        sets = map(open_set, self._given.values())
        return {key for each in sets for key, _ in _keyed(each, evenly_spaced(len(each), MOST_DRAWN))}

    def _question(self, purpose: Purpose, key: str, row: int, reading: Word) -> Question:
        return Question(purpose, key, row, self._image(row), reading, origin_of(self.crops, row))

    def _image(self, row: int) -> bytes:
        return self.crops.records(np.array([row]))[0][0] or b""

    def _record(self, question: Question, label: str | None, skipped: bool) -> None:
        if not self.folder.exists():
            self._home.prepare()
        with locked(self.folder):
            if label:
                self._sets[question.purpose].add(question.key, question.image, label)
            else:
                self._sets[question.purpose].remove(question.key)
            skips = self._skipped()
            if skipped != (question.key in skips[question.purpose]):
                skips[question.purpose] = sorted({*skips[question.purpose]} ^ {question.key})
                write_json(self.folder / SKIPPED, {"format": FORMAT, **skips})

    def _skipped(self) -> dict[str, list[str]]:
        file = self.folder / SKIPPED
        stored = json.loads(file.read_bytes()) if file.exists() else {}
        check_format(file, stored.get("format", FORMAT), FORMAT)
        return {purpose: stored.get(purpose, []) for purpose in PLACES}


def _keyed(crops: StoredSet, rows: Indices) -> Iterator[tuple[str, int]]:
    """The key and row of each crop that can be read."""
    for piece in pieces(len(rows), 64):
        read = crops.read(rows[piece])
        for place, row in enumerate(rows[piece].tolist()):
            if place not in read.problems:
                yield pixel_hash(read.images[place]).hex()[:16], row
