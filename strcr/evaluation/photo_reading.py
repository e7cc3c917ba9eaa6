"""All the text in a photo: harvest's boxes, each read by a recognizer."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from strcr.data.harvest import MAX_HEIGHT, Detector, boxes_in
from strcr.data.harvest.boxes import Box, cut_out
from strcr.data.images import MISSING, ImageSource, UnreadableImage, open_image
from strcr.evaluation.formats import Corners
from strcr.portable.reading import BaseReader
from strcr.portable.words import Word


class Found(NamedTuple):
    word: Word
    box: Box


def read_photo(
    photo: ImageSource, recognizer: BaseReader, detector: Detector | None = None, lines: bool = False
) -> list[Found]:
    """Each word, or with `lines` each line, in reading order. Raises if the photo cannot be opened."""
    pixels = np.asarray(open_image(photo))
    boxes = boxes_in(pixels, detector or Detector(), lines)
    return list(map(Found, recognizer.stream(cut_out(pixels, box, MAX_HEIGHT) for box in boxes), boxes))


def stream_photos(
    photos: Iterable[ImageSource | None], recognizer: BaseReader, lines: bool
) -> Iterator[list[tuple[Word, Corners]]]:
    """What to write for each photo. One that cannot be opened gives a word with the problem."""
    detector = Detector()
    for photo in photos:
        try:
            if photo is None:
                raise UnreadableImage(MISSING, "")
            found = read_photo(photo, recognizer, detector, lines)
        except UnreadableImage as error:
            yield [(Word("", 0.0, error.reason), [])]
        else:
            yield [(word, box.round().astype(int).tolist()) for word, box in found]
