"""The one way of reading, whatever runs the network: prepare, batch, follow hints, choose a way up."""

import itertools
import logging
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from strcr.portable.automaton import Automaton
from strcr.portable.description import Description, TurnOver
from strcr.portable.fitting import best_ctc_word, hinted
from strcr.portable.images import ImageSource, UnreadableImage, open_image
from strcr.portable.preparing import Loader, Pixels, open_crop, padded, prepare
from strcr.portable.step_search import best_word
from strcr.portable.words import Floats, Outputs, Word, symbols_of

Images = ImageSource | Iterable[ImageSource | None]

BATCH_PIXELS = 128 * 32 * 100  # on a CPU

_log = logging.getLogger("strcr")


class Candidate(NamedTuple):
    """The reading of a crop one way up."""

    word: Word
    score: float  # the network's confidence, even in a reading that did not end; under hints, the word's
    pixels: Pixels


class BaseReader(ABC):
    def __init__(
        self, description: Description, loader: Loader = open_image, batch_pixels: int = BATCH_PIXELS
    ) -> None:
        self.description, self._loader = description, loader
        self.symbols = symbols_of(description.charset)
        self.batch_size = max(1, batch_pixels // math.prod(description.image_size))  # at that size

    @abstractmethod
    def backend(self, images: Pixels) -> Outputs:
        """Runs the network on [N, height, width, 3] pixels."""

    @abstractmethod
    def step(self, columns: Floats, tokens: NDArray[np.int64], memory: Floats) -> tuple[Floats, Floats]:
        """Runs one step of the decoder: log-probabilities and the next memory."""

    def read(self, images: Images) -> list[Word]:
        """A word for each image: paths, Pillow images or RGB arrays, alone or several.

        An image that cannot be read gives a word with a `problem`, and a warning in the log.
        """
        words = list(self.stream(images))
        for place, word in enumerate(words):
            if word.problem:
                _log.warning("Cannot read %s: %s.", word.path or f"images[{place}]", word.problem)
        return words

    def stream(self, images: Images) -> Iterator[Word]:
        """Like `read`, but a batch at a time and without the warnings."""
        sources = self._each_image(images)
        while batch := list(itertools.islice(sources, self.batch_size)):
            words, _ = self._read_prepared(*self._prepare(batch))
            for source, word in zip(batch, words, strict=True):
                yield word._replace(path=source) if isinstance(source, str) else word

    def batches(self, crops: Sequence[Pixels]) -> Iterator[tuple[list[int], Pixels]]:
        """Prepared crops as the network takes them, and their places. Wider crops come fewer at a time."""
        crops = [padded(crop, self.description.widths) for crop in crops]
        by_width: dict[int, list[int]] = {}
        for place, crop in enumerate(crops):
            by_width.setdefault(crop.shape[1], []).append(place)
        for width, alike in by_width.items():
            count = max(1, self.batch_size * self.description.image_size[1] // width)
            for start in range(0, len(alike), count):
                places = alike[start : start + count]
                yield places, np.stack([crops[place] for place in places])

    def _prepare(
        self, sources: Iterable[ImageSource | None]
    ) -> tuple[dict[int, list[Pixels]], dict[int, str]]:
        """By row: each way up of the usable images, and the problems of the others."""
        prepared, problems = {}, {}
        for row, source in enumerate(sources):
            try:
                prepared[row] = prepare(open_crop(source, self._loader), self.description)
            except UnreadableImage as error:
                problems[row] = error.reason
        return prepared, problems

    def _read_prepared(
        self, prepared: Mapping[int, Sequence[Pixels]], problems: Mapping[int, str]
    ) -> tuple[list[Word], dict[int, Pixels]]:
        """Each row is in one of the two. Gives the words by row, and each crop the way up that was chosen."""
        candidates = iter(self._candidates([way for ways in prepared.values() for way in ways]))
        chosen = {
            row: self._choose(*itertools.islice(candidates, len(ways))) for row, ways in prepared.items()
        }
        if rule := self.description.turn_over:
            chosen |= self._turned_over(chosen, prepared, rule)
        words = {row: Word("", 0.0, problem) for row, problem in problems.items()}
        words |= {row: each.word for row, each in chosen.items()}
        return [words[row] for row in sorted(words)], {row: each.pixels for row, each in chosen.items()}

    def _turned_over(
        self, chosen: Mapping[int, Candidate], prepared: Mapping[int, Sequence[Pixels]], rule: TurnOver
    ) -> dict[int, Candidate]:
        """The rows that are far better read upside down. Odds tell 0.999 from 0.9, as a ratio would not."""
        doubtful = [row for row, each in chosen.items() if each.score < rule.turn_over_below]
        odds = {row: rule.turn_over_odds * chosen[row].score / (1 - chosen[row].score) for row in doubtful}
        needed = {row: max(rule.turn_over_confidence, odds[row] / (1 + odds[row])) for row in doubtful}
        turned = self._candidates([prepared[row][0][::-1, ::-1] for row in doubtful])
        return {
            row: each
            for row, each in zip(doubtful, turned, strict=True)
            if each.score >= needed[row] and self._is_long_enough(each) and not each.word.problem
        }

    def _candidates(self, crops: Sequence[Pixels]) -> list[Candidate]:
        found = {}
        for places, images in self.batches(crops):
            outputs = self.backend(images)
            words, scores = outputs.words(self.symbols), outputs.confidence.tolist()
            for row, (place, word, score) in enumerate(zip(places, words, scores, strict=True)):
                if hints := self.description.hints:
                    word = hinted(word, outputs, row, hints, self._best_fit)
                found[place] = Candidate(word, word.confidence if hints else score, crops[place])
        return [found[place] for place in range(len(crops))]

    def _best_fit(self, columns: Floats, hints: Automaton) -> Word | None:
        if (model := self.description).is_ctc:
            return best_ctc_word(columns, hints)
        return best_word(self.step, columns, model.memory_width, model.max_length, hints)

    def _choose(self, as_it_came: Candidate, *turned: Candidate) -> Candidate:
        """A word on its side may be read as no text, however surely, so that counts as a coin's toss."""
        return max(
            [as_it_came, *filter(self._is_long_enough, turned)],
            key=lambda each: each.score if each.word.text else min(each.score, 0.5),
        )

    def _is_long_enough(self, turned: Candidate) -> bool:
        return len(turned.word.text) >= self.description.shortest_turned

    def _each_image(self, images: Images) -> Iterator[ImageSource | None]:
        """With every path as a string."""
        if isinstance(images, np.ndarray):
            is_one = images.ndim < 4 and images.dtype.kind not in "OU"  # not a stack, nor an array of paths
        else:
            is_one = (
                isinstance(images, str | bytes) or hasattr(images, "read") or not isinstance(images, Iterable)
            )
        for image in [images] if is_one else images:  # type: ignore[union-attr]
            is_path = isinstance(image, str | os.PathLike)
            yield os.path.expanduser(image) if is_path else image  # type: ignore  # noqa: PTH111 - never raises
