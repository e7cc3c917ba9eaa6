"""Decoded crops, and the sets that supply them."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from strcr.config import PAPER_SIZE, Size
from strcr.data.images import ImageSource, UnreadableImage, open_image
from strcr.data.parallel import ordered_map
from strcr.portable.preparing import Pixels as Pixels
from strcr.portable.preparing import open_crop, resized, turned_if_tall

Indices = NDArray[np.int64]

CHUNK = 1024  # crops of the paper's size


@dataclass(frozen=True)
class Crops:
    images: Pixels  # [N, height, width, 3]
    aspects: NDArray[np.float32]  # width / height before resizing
    labels: list[str]  # empty text where there is none
    problems: dict[int, str]  # rows without a usable image, and why
    # Rows taller than wide, given a quarter turn each way before resizing. A cached set has none.
    turned: dict[int, list[Pixels]] = field(default_factory=dict)
    # The images as they came, for a model that keeps their shape. A cached set has none.
    sources: Sequence[ImageSource | None] = ()

    def __len__(self) -> int:
        return len(self.labels)


class CropSet(Protocol):
    def __len__(self) -> int: ...

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops: ...

    @property
    def fingerprint(self) -> str:
        """Changes whenever the content does."""


def chunks(crop_set: CropSet, size: Size = PAPER_SIZE, parallel: bool = False) -> Iterator[Crops]:
    """A whole set in order, a piece at a time."""
    step = max(1, CHUNK * math.prod(PAPER_SIZE) // math.prod(size))
    return ordered_map(functools.partial(_read, crop_set, size), pieces(len(crop_set), step), parallel)


def pieces(count: int, step: int = CHUNK) -> Iterator[Indices]:
    return (np.arange(start, min(start + step, count)) for start in range(0, count, step))


def evenly_spaced(count: int, most: int) -> Indices:
    """Evenly spaced indices, from the first to the last."""
    taken = min(count, most)
    return np.arange(taken) * (count - 1) // max(1, taken - 1)


def _read(crop_set: CropSet, size: Size, indices: Indices) -> Crops:
    return crop_set.read(indices, size)


def decode_all(sources: Sequence[ImageSource | None], labels: list[str], size: Size = PAPER_SIZE) -> Crops:
    images = np.zeros((len(sources), *size, 3), np.uint8)
    aspects = np.ones(len(sources), np.float32)
    problems, turned = {}, {}
    for row, source in enumerate(sources):
        try:
            image = open_crop(source, open_image)
        except UnreadableImage as error:
            problems[row] = error.reason
            continue
        images[row], aspects[row] = resized(image, size), image.width / image.height
        if ways := turned_if_tall(image, size):
            turned[row] = ways
    return Crops(images, aspects, labels, problems, turned, sources)
