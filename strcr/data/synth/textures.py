"""Banks of photos, smooth noise and grain. They are made once, and each word cuts a window from them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from strcr.config import Size
from strcr.data.images import UnreadableImage, open_image
from strcr.errors import StrcrError

from .common import ASSETS, Field, Picture, Planes, some_of, warn
from .inputs import Inputs

BANK_SIZE = 384
FEATURE_SIZES = (2, 3, 6, 12, 24, 64)  # pixels
BACKGROUND_PIXELS = 120_000


@cache
def _photos() -> list[Picture]:
    return [np.array(open_image(path)) for path in sorted((ASSETS / "photos").glob("*.jpg"))]


def _open_small(path: Path) -> Image.Image:
    """A JPEG decodes many times faster at a fraction of its size."""
    with suppress(OSError, SyntaxError), JpegImageFile(path) as photo:
        photo.draft("RGB", (300, 300))
        return open_image(photo)
    return open_image(path)


@lru_cache(maxsize=1)
def backgrounds_of(inputs: Inputs) -> list[Picture]:
    """The user's backgrounds, shrunk."""
    photos, problems = [], []
    for path in inputs.backgrounds:
        try:
            photo = _open_small(path)
        except UnreadableImage as error:
            problems.append(f"{path} ({error.reason})")
            continue
        factor = math.ceil(math.sqrt(photo.width * photo.height / BACKGROUND_PIXELS))
        photos.append(np.array(photo.reduce(factor)))
    if problems and not photos:
        raise StrcrError(f"No background can be read: {some_of(problems)}.")
    if problems:
        warn(f"Skipping backgrounds that cannot be read: {some_of(problems)}.")
    return photos


@cache
def _smooth_bank(feature_size: int) -> Field:
    side = BANK_SIZE // feature_size
    coarse = np.random.RandomState(feature_size).uniform(-1, 1, (side, side)).astype(np.float32)
    return cv2.resize(coarse, (BANK_SIZE, BANK_SIZE), interpolation=cv2.INTER_CUBIC)


@cache
def _grain_bank() -> Field:
    """Mostly in brightness, as a camera's grain is after it has smoothed the colours."""
    state = np.random.RandomState(0)
    side = (BANK_SIZE, BANK_SIZE)
    return (0.92 * state.randn(*side, 1) + 0.4 * state.randn(*side, 3)).astype(np.float32)


def _window(rng: Random, bank: Field, height: int, width: int) -> Field:
    if width > bank.shape[1]:
        strip = _window(rng, bank, height, bank.shape[1])
        return cv2.copyMakeBorder(strip, 0, 0, 0, width - bank.shape[1], cv2.BORDER_REFLECT)
    y, x = rng.randint(0, bank.shape[0] - height), rng.randint(0, bank.shape[1] - width)
    return bank[y : y + height, x : x + width]


def _as_planes(patch: Picture, size: Size) -> Planes:
    return cv2.resize(patch, size[::-1]).transpose(2, 0, 1).astype(np.float32, order="C")


def background_patch(rng: Random, photos: Sequence[Picture], size: Size, aspect: float) -> Planes:
    """Part of a photo in its own colours, of the crop's shape."""
    photo = rng.choice(photos)
    height = min(photo.shape[0], photo.shape[1] / aspect) * rng.uniform(0.2, 1)
    return _as_planes(_window(rng, photo, math.ceil(height), math.ceil(height * aspect)), size)


def photo_patch(rng: Random, size: Size) -> Planes:
    """Part of a photo, with each colour's mean taken out, within -1 and 1."""
    patch = _window(rng, rng.choice(_photos()), rng.randint(16, 96), rng.randint(50, 240))
    planes = _as_planes(patch, size)
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    return planes / max(float(np.abs(planes).max()), 20.0)


def mottle(rng: Random, size: Size) -> Field:
    """Blotches of some size, from about -1 to 1."""
    return _window(rng, _smooth_bank(rng.choice(FEATURE_SIZES)), *size)


def speckle(rng: Random, height: int, width: int) -> Field:
    """Blotches about as fine as a stroke, from about -1 to 1."""
    patch = _window(rng, _smooth_bank(rng.choice(FEATURE_SIZES[:3])), min(height, BANK_SIZE), width)
    return patch if height <= BANK_SIZE else cv2.resize(patch, (width, height))


def shading(rng: Random, size: Size) -> Field:
    """A slow swell, from about -1 to 1."""
    return _window(rng, _smooth_bank(FEATURE_SIZES[-1]), *size)


def grain(rng: Random, height: int, width: int) -> Field:
    """[height, width, 3], of unit deviation."""
    return _window(rng, _grain_bank(), height, width)
