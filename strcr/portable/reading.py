"""The one way of reading, whatever runs the network: prepare, batch, choose a way up, and flag problems."""

import itertools
import logging
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from strcr.portable.description import Description
from strcr.portable.images import ImageSource, UnreadableImage, open_image
from strcr.portable.preparing import Loader, Pixels, open_crop, padded, prepare
from strcr.portable.words import Outputs, Word, symbols_of

Images = ImageSource | Iterable[ImageSource | None]

BATCH_PIXELS = 128 * 32 * 100  # on a CPU

_log = logging.getLogger("strcr")


class Candidate(NamedTuple):
    """The reading of a crop one way up."""

    word: Word
    score: float  # the network's confidence, even in a reading that did not end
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
        words, upright = {row: Word("", 0.0, problem) for row, problem in problems.items()}, {}
        for row, ways in prepared.items():
            words[row], _, upright[row] = self._choose(*itertools.islice(candidates, len(ways)))
        return [words[row] for row in sorted(words)], upright

    def _candidates(self, crops: Sequence[Pixels]) -> list[Candidate]:
        found = {}
        for places, images in self.batches(crops):
            outputs = self.backend(images)
            words, scores = outputs.words(self.symbols), outputs.confidence.tolist()
            for place, word, score in zip(places, words, scores, strict=True):
                found[place] = Candidate(word, score, crops[place])
        return [found[place] for place in range(len(crops))]

    def _choose(self, as_it_came: Candidate, *turned: Candidate) -> Candidate:
        long_enough = (each for each in turned if len(each.word.text) >= self.description.shortest_turned)
        return max([as_it_came, *long_enough], key=lambda each: each.score)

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
