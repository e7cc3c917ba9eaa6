"""Decoded crops, and the sets that supply them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from strcr.config import HEIGHT, WIDTH
from strcr.data.parallel import ordered_map

Pixels = NDArray[np.uint8]
Indices = NDArray[np.int64]

CHUNK = 1024
MAX_PIXELS = 50_000_000
# Pillow's decoders report damage in all of these ways.
DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


@dataclass(frozen=True)
class Crops:
    images: Pixels  # [N, 32, 100, 3]
    aspects: NDArray[np.float32]  # width / height before resizing
    labels: list[str]  # empty text where there is none
    problems: dict[int, str]  # rows without a usable image, and why

    def __len__(self) -> int:
        return len(self.labels)


class CropSet(Protocol):
    def __len__(self) -> int: ...

    def read(self, indices: Indices) -> Crops: ...

    @property
    def fingerprint(self) -> str:
        """Changes whenever the content does."""


def chunks(crop_set: CropSet, parallel: bool = False) -> Iterator[Crops]:
    """A whole set in order, a piece at a time."""
    count = len(crop_set)
    pieces = (np.arange(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK))
    return ordered_map(crop_set.read, pieces, parallel)


def decode(source: Path | BinaryIO | Image.Image) -> tuple[Pixels, float]:
    """The crop at 32 x 100 as the model takes it, and its aspect ratio."""
    if not isinstance(source, Image.Image):
        with Image.open(source) as opened:
            return decode(opened)
    if source.width * source.height > MAX_PIXELS:
        raise ValueError(f"{source.width} x {source.height} is over the limit of {MAX_PIXELS:,} pixels")
    image = _as_rgb(ImageOps.exif_transpose(source))
    return np.asarray(image.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)), image.width / image.height


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's conversion would clip deep images to white
        levels = np.asarray(image, np.float32)
        image = Image.fromarray(((levels - levels.min()) * 255 / (np.ptp(levels) or 1)).astype(np.uint8))
    if image.has_transparency_data:  # dropping the alpha could leave black on black
        image = image.convert("RGBA")
        ink = np.average(np.asarray(image.convert("L")), weights=np.asarray(image.getchannel("A")) + 1e-6)
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black" if ink > 160 else "white"), image)
    return image if image.mode == "RGB" else image.convert("RGB")


def decode_all(sources: Sequence[Path | BinaryIO | Image.Image | None], labels: list[str]) -> Crops:
    images = np.zeros((len(sources), HEIGHT, WIDTH, 3), np.uint8)
    aspects = np.ones(len(sources), np.float32)
    problems = {}
    for row, source in enumerate(sources):
        if source is None:
            problems[row] = "missing image"
            continue
        try:
            images[row], aspects[row] = decode(source)
        except DECODING_ERRORS as error:
            named_by_system = isinstance(error, OSError) and error.strerror
            problems[row] = str(
                named_by_system or ("image too large" if "limit" in str(error) else "corrupt image")
            )
    return Crops(images, aspects, labels, problems)
