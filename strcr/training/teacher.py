"""The setting `teacher`: a fixed model reads each unlabeled crop once, and its readings stay on disk."""

import functools
import hashlib
import logging
import math
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from strcr.charset import Charset
from strcr.config import Config
from strcr.data.batches import describe_skips
from strcr.data.crops import Pixels, decode_all, pieces
from strcr.data.file_hashes import hash_file, noted
from strcr.data.folder import Data
from strcr.data.images import open_image
from strcr.data.shuffle import shuffled
from strcr.data.taught import Lesson, TaughtSet
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.hardware import Hardware
from strcr.hints import Hints, compile_own_hints
from strcr.methods import START_MODEL
from strcr.portable.preparing import prepare
from strcr.progress import progress_bar
from strcr.storage import digest, located
from strcr.training.start import Loader, weights_fingerprint

READINGS_FORMAT = 2  # part of the key of each note of readings
PIECE = 256  # crops whose readings are stored together, so that a stop loses seconds
DOUBTFUL, UNFIT = "teacher's confidence under the threshold", "teacher's reading does not fit the hints"

log = logging.getLogger(__name__)


class StoredReading(NamedTuple):
    text: str
    confidence: float
    problem: str | None
    turns: int
    seconds: float  # kept, so that every run which shares the reading counts it


class Taught(NamedTuple):
    """What a teacher made of the unlabeled crops that it read."""

    lessons: list[Lesson]
    dropped: Counter[str]
    content: str
    seconds: float

    @property
    def kept_share(self) -> float:
        return len(self.lessons) / (len(self.lessons) + self.dropped.total())

    def crops(self, data: Data) -> TaughtSet:
        return TaughtSet(data.unlabeled_source, self.lessons, self.content)


class Teacher:
    def __init__(self, model: str, load: Loader) -> None:
        self._model, path = model, located(model)
        if path.suffix.lower() == ".onnx" and path.is_file():  # an export has no weights to be loaded
            self.fingerprint = digest(hash_file(path))
            return
        try:
            network = load(model)
        except StrcrError as error:
            raise StrcrError(f"Bad setting teacher: {error}") from None
        names = ("image_size", "max_length", "keep_shape", "turn_tall", "turn_over")
        reading = [getattr(network.architecture, name) for name in names]
        self.fingerprint = digest([weights_fingerprint(network), reading])

    def teach(self, config: Config, data: Data, hardware: Hardware) -> Taught:
        """Reads in one shuffled order, and stops once it has kept as many crops as the run can use."""
        source, needed = data.unlabeled_source, config.steps * config.unlabeled_batch
        count = max(math.ceil(round(len(source) * config.unlabeled_share, 6)), 1)
        recognizer = functools.cache(lambda: Recognizer.load(self._model, str(hardware.device)))
        charset, lessons, dropped = Charset(config.charset, config.max_length), list[Lesson](), Counter[str]()
        hints = compile_own_hints(Hints.of(config), config.charset, config.max_length)
        keys, seconds = [], 0.0

        def objection(reading: StoredReading) -> str | None:
            if reading.problem or reading.confidence < config.threshold:
                return reading.problem or DOUBTFUL
            if unspellable := charset.objection(reading.text):
                return f"teacher's reading: {unspellable}"
            tokens = [token for token in charset.encode([reading.text])[0].tolist() if token][:-1]
            return UNFIT if hints and not hints.accepts(tokens) else None

        with progress_bar("the teacher reads", count, "crop") as bar:
            for places in pieces(len(source), PIECE):
                if places[0] >= count or len(lessons) >= needed:
                    break
                rows = shuffled(places, len(source), 0)
                images = [image for image, _ in source.records(rows)]
                keys.append(digest([hashlib.sha256(image or b"").hexdigest() for image in images]))
                key = digest([READINGS_FORMAT, self.fingerprint, keys[-1]])
                stored = noted(key, lambda: _read(recognizer(), images))  # noqa: B023 - it is called at once
                problems = data.unlabeled.read(rows, config.image_size).problems  # such as a test crop
                for place, row in enumerate(rows[places < count].tolist()):
                    reading = StoredReading(*stored[place])
                    seconds += reading.seconds
                    if reason := problems.get(place) or objection(reading):
                        dropped[reason] += 1
                    else:
                        lessons.append(Lesson(row, reading.text, reading.turns))
                    bar.update()
        if not lessons:
            nothing = f"None of the teacher's readings can be trained on: {describe_skips(dropped)}."
            if config.teacher != START_MODEL:
                raise StrcrError(f"{nothing} Lower threshold, or widen charset or max_length.")
            log.warning("%s", nothing)  # as with any method whose start is sure of nothing
        return Taught(lessons, dropped, digest(keys), seconds)


def _read(recognizer: Recognizer, images: list[bytes | None]) -> list[StoredReading]:
    began = time.monotonic()
    words, uprights = recognizer.read_upright(decode_all(images, [""] * len(images), recognizer.image_size))
    seconds = (time.monotonic() - began) / len(images)
    return [
        StoredReading(
            word.text,
            word.confidence,
            word.problem,
            _turns(prepare(open_image(image), recognizer.description), upright)
            if image and not word.problem
            else 0,
            seconds,
        )
        for image, word, upright in zip(images, words, uprights, strict=True)
    ]


def _turns(ways: list[Pixels], upright: Pixels) -> int:
    """Which of the ways that `prepare` gives was read. If none of them, the first was turned over."""
    return next(
        (turns for turns, way in zip((0, 1, 3), ways, strict=False) if np.array_equal(way, upright)), 2
    )
