"""Banks of photos, smooth noise and grain. They are made once, and each word cuts a window from them."""

from functools import cache
from random import Random

import cv2
import numpy as np
from PIL import Image

from .common import ASSETS, HEIGHT, WIDTH, Field, Picture, Planes

BANK_SIZE = 384
FEATURE_SIZES = (2, 3, 6, 12, 24, 64)  # pixels


@cache
def _photos() -> list[Picture]:
    photos = []
    for path in sorted((ASSETS / "photos").glob("*.jpg")):
        with Image.open(path) as photo:
            photos.append(np.array(photo.convert("RGB")))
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


def _window(rng: Random, bank: Field, height: int = HEIGHT, width: int = WIDTH) -> Field:
    y, x = rng.randint(0, bank.shape[0] - height), rng.randint(0, bank.shape[1] - width)
    return bank[y : y + height, x : x + width]


def photo_patch(rng: Random) -> Planes:
    """Part of a photo, with each colour's mean taken out, within -1 and 1."""
    patch = _window(rng, rng.choice(_photos()), rng.randint(16, 96), rng.randint(50, 240))
    planes = cv2.resize(patch, (WIDTH, HEIGHT)).transpose(2, 0, 1).astype(np.float32, order="C")
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    return planes / max(float(np.abs(planes).max()), 20.0)


def mottle(rng: Random) -> Field:
    """Blotches of some size, from about -1 to 1."""
    return _window(rng, _smooth_bank(rng.choice(FEATURE_SIZES)))


def shading(rng: Random) -> Field:
    """A slow swell, from about -1 to 1."""
    return _window(rng, _smooth_bank(FEATURE_SIZES[-1]))


def grain(rng: Random, height: int, width: int) -> Field:
    """[height, width, 3], of unit deviation."""
    return _window(rng, _grain_bank(), height, width)
