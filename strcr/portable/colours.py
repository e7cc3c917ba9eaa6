"""Any of Pillow's modes as 8-bit RGB. A large image goes a strip at a time, so it is never copied whole."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

STRIP_PIXELS = 1_000_000


def as_rgb(image: Image.Image, shrink: int) -> Image.Image:
    """A new image, with each side divided by `shrink`."""
    convert = _conversion(image)
    if shrink == 1 and math.prod(image.size) <= STRIP_PIXELS:
        return convert(image)
    result, top = Image.new("RGB", (math.ceil(image.width / shrink), math.ceil(image.height / shrink))), 0
    for strip in _strips(image, shrink):
        result.paste(part := convert(strip).reduce(shrink), (0, top))
        top += part.height
    return result


def stretched(deep: NDArray[Any], span: tuple[np.float32, np.float32]) -> NDArray[np.uint8]:
    """Cameras fill 10, 12 or 16 of the bits, so the span that is used becomes 0 to 255."""
    low, high = span
    levels = (_finite(deep) - low) * 255 / (high - low or 1)
    return levels.astype(np.uint8)


def used_span(parts: Iterable[NDArray[Any]]) -> tuple[np.float32, np.float32]:
    lows, highs = zip(*((levels.min(), levels.max()) for levels in map(_finite, parts)), strict=True)
    return min(lows), max(highs)


def _conversion(image: Image.Image) -> Callable[[Image.Image], Image.Image]:
    """How to convert any part of the image, which may depend on the whole."""
    if image.mode.startswith(("I", "F")):  # Pillow's conversion would clip deep images to white
        span = used_span(map(np.asarray, _strips(image)))
        return lambda part: Image.fromarray(stretched(np.asarray(part), span)).convert("RGB")
    if image.has_transparency_data:
        return functools.partial(_laid_on, _ground(image))
    return lambda part: part.convert("RGB")


def _strips(image: Image.Image, multiple_of: int = 1) -> Iterator[Image.Image]:
    rows = math.ceil(STRIP_PIXELS / image.width / multiple_of) * multiple_of
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def _finite(deep: NDArray[Any]) -> NDArray[np.float32]:
    return np.nan_to_num(deep.astype(np.float32), posinf=0, neginf=0)


def _ground(image: Image.Image) -> str | None:
    """Whichever of black and white shows the ink. Dropping the alpha could leave black on black."""
    lightness = cover = 0
    for strip in map(_rgba, _strips(image)):
        grey, alpha = np.asarray(strip.convert("L")), np.asarray(strip.getchannel("A"))
        lightness += int(np.einsum("ij,ij", grey, alpha, dtype=np.int64))
        cover += int(alpha.sum(dtype=np.int64))
    if not cover:  # some programs leave an unused fourth channel at zero
        return None
    return "black" if lightness / cover > 160 else "white"


def _laid_on(ground: str | None, image: Image.Image) -> Image.Image:
    image = _rgba(image)
    if ground:
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    return image.convert("RGB")


def _rgba(image: Image.Image) -> Image.Image:
    return (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
