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
from strcr.data.harvest.words import split_line
from strcr.data.image_files import find_images
from strcr.data.images import ImageSource, UnreadableImage, open_image
from strcr.data.lmdb_writer import write_lmdb
from strcr.errors import StrcrError
from strcr.progress import progress_bar

__all__ = ["Detector", "Harvest", "find_words", "harvest"]

MIN_HEIGHT, MAX_HEIGHT = 8, 128  # pixels: a lower word is left out, and a higher one is stored shrunk


@dataclass
class Harvest:
    dest: Path
    words: dict[Path, int] = field(default_factory=dict)  # of each photo that was read, in the stored order
    unreadable: dict[Path, UnreadableImage] = field(default_factory=dict)

    def __str__(self) -> str:
        counts = list(self.words.values())
        return (
            f"Stored {sum(counts):,} word crops in {self.dest}. Photos: {np.count_nonzero(counts):,} with "
            f"words, {counts.count(0):,} without, {len(self.unreadable):,} unreadable."
        )


def harvest(
    photos: str | Path, dest: str | Path, detector: str | Path | None = None, overwrite: bool = False
) -> Harvest:
    """Store the words of a photo, or of all photos in and below a folder, as an unlabeled LMDB."""
    files = find_images([Path(photos).expanduser()])
    finder = Detector(detector)
    result = Harvest(Path(dest).expanduser())

    def records() -> Iterator[tuple[bytes, None]]:
        with progress_bar("harvesting", len(files), "photo") as bar:
            for file in files:
                try:
                    photo = np.asarray(open_image(file))
                except UnreadableImage as error:
                    result.unreadable[file] = UnreadableImage(error.reason, error.name)  # frees its frames
                else:
                    words = _words_in(photo, finder)
                    result.words[file] = len(words)
                    yield from ((_jpeg(cut_out(photo, word, MAX_HEIGHT)), None) for word in words)
                bar.update()
        if not any(result.words.values()):
            first = next(iter(result.unreadable.values()), "")
            raise StrcrError(
                f"No word was found in {photos}, so nothing was stored. Photos: {len(result.words):,} "
                f"searched, {len(result.unreadable):,} unreadable. {first}".strip()
            )

    write_lmdb(result.dest, records(), overwrite)
    return result


def find_words(photo: ImageSource, detector: Detector | None = None) -> list[Box]:
    """Each word's four corners, in pixels of the photo after its EXIF rotation."""
    return _words_in(np.asarray(open_image(photo)), detector or Detector())


def _words_in(photo: Pixels, detector: Detector) -> list[Box]:
    lines = sorted(detector.lines(photo), key=lambda line: line[:, 1].mean())
    return [word for line in lines for word in split_line(photo, line) if sides(word)[1] >= MIN_HEIGHT]


def _jpeg(crop: Pixels) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(crop).save(encoded, "JPEG", quality=95, subsampling=0)
    return encoded.getvalue()
