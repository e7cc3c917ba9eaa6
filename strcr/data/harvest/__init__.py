"""Unlabeled word crops from photos: detect lines, split them into words, and cut those out."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from strcr.data.crops import Pixels
from strcr.data.harvest.boxes import Box, cut_out, sides
from strcr.data.harvest.detector import Detector
from strcr.data.harvest.order import in_reading_order
from strcr.data.harvest.origins import Origin, origin_of
from strcr.data.harvest.photos import list_photos
from strcr.data.harvest.words import split_line
from strcr.data.images import ImageSource, UnreadableImage, open_image
from strcr.data.lmdb_writer import Entry, write_lmdb
from strcr.errors import StrcrError
from strcr.progress import progress_bar

__all__ = ["Detector", "Harvest", "Origin", "find_words", "harvest", "list_photos", "origin_of"]

MIN_HEIGHT, MAX_HEIGHT = 8, 128  # pixels: a lower word is left out, and a higher one is stored shrunk


@dataclass
class Harvest:
    dest: Path
    words: dict[Path, int] = field(default_factory=dict)  # of each photo that was read, in the stored order
    unreadable: dict[Path, UnreadableImage] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on the sets that lay among the photos

    def __str__(self) -> str:
        counts = list(self.words.values())
        return (
            f"Stored {sum(counts):,} word crops in {self.dest}. Photos: {np.count_nonzero(counts):,} with "
            f"words, {counts.count(0):,} without, {len(self.unreadable):,} unreadable."
        )


def harvest(
    photos: str | Path,
    dest: str | Path,
    detector: str | Path | None = None,
    overwrite: bool = False,
    lines: bool = False,
) -> Harvest:
    """Store the words of a photo, or of all photos in and below a folder, as an unlabeled LMDB.

    With `lines`, whole lines are stored. Labeled sets among the photos join a `dest` named unlabeled.
    """
    found = list_photos(photos)
    finder = Detector(detector)
    result = Harvest(Path(dest).expanduser())

    def records() -> Iterator[Entry]:
        with progress_bar("harvesting", len(found.files), "photo") as bar:
            for file in found.files:
                try:
                    photo = np.asarray(open_image(file))
                except UnreadableImage as error:
                    result.unreadable[file] = UnreadableImage(error.reason, error.name)  # frees its frames
                else:
                    words = boxes_in(photo, finder, lines)
                    result.words[file] = len(words)
                    for box in words:
                        yield _jpeg(cut_out(photo, box, MAX_HEIGHT)), None, Origin(file, box).encode()
                bar.update()
        if not any(result.words.values()):
            first = next(iter(result.unreadable.values()), "")
            raise StrcrError(
                f"No word was found in {photos}, so nothing was stored. Photos: {len(result.words):,} "
                f"searched, {len(result.unreadable):,} unreadable. {first}".strip()
            )

    write_lmdb(result.dest, records(), overwrite)
    result.notes = found.link_sets_beside(result.dest)
    return result


def find_words(photo: ImageSource, detector: Detector | None = None, lines: bool = False) -> list[Box]:
    """Each word's or line's four corners, in reading order, in pixels of the photo after EXIF rotation."""
    return boxes_in(np.asarray(open_image(photo)), detector or Detector(), lines)


def boxes_in(photo: Pixels, detector: Detector, lines: bool) -> list[Box]:
    whole = in_reading_order(detector.lines(photo))
    boxes = whole if lines else [word for line in whole for word in split_line(photo, line)]
    return [box for box in boxes if sides(box)[1] >= MIN_HEIGHT]


def _jpeg(crop: Pixels) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(crop).save(encoded, "JPEG", quality=95, subsampling=0)
    return encoded.getvalue()
