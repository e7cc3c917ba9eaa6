"""Colours, backgrounds and light, composed at the output size.

The image is kept as three planes here: NumPy broadcasts a mask over planes far faster than over pixels.
"""

import colorsys
import math
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from strcr.config import Size

from . import textures
from .common import Field, Picture, Planes
from .domains import Paint
from .geometry import View
from .layout import Sign

# Signs favour red, orange, yellow, green and blue over the hues between them.
COMMON_HUES = (0.0, 0.0, 0.98, 0.06, 0.1, 0.14, 0.14, 0.36, 0.55, 0.6, 0.62, 0.66)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def paint(
    rng: Random, settings: Paint, sign: Sign, view: View, backgrounds: Sequence[Picture]
) -> tuple[Picture, float]:
    """The crop, and the difference in brightness between its ink and its background."""
    contrast = rng.uniform(*(settings.faint_contrast if rng.random() < settings.faint else settings.contrast))
    dark = rng.uniform(0, 255 - contrast)
    light = dark + contrast
    ink_level, ground_level = (dark, light) if rng.random() < settings.dark_ink else (light, dark)
    photo = None
    if backgrounds and rng.random() < settings.own_photo:
        photo = textures.background_patch(rng, backgrounds, view.size, view.aspect)
        ground, ground_level, ink_level = _ground_of(photo, contrast, is_ink_dark=ink_level == dark)
        dark, light = sorted((ground_level, ink_level))
        contrast = light - dark
    else:
        ground = _colour(rng, settings, ground_level, settings.vivid_background)
    ink = _colour(rng, settings, ink_level, settings.vivid_ink)

    image = np.empty((3, *view.size), np.float32)
    image[:] = ground
    roll = rng.random()
    if photo is not None:
        detail = photo - ground
        image += detail * min(1, 0.25 * contrast / (float(detail.std()) + 1))  # never drowns the ink
    elif roll < settings.photo and not backgrounds:
        image += textures.photo_patch(rng, view.size) * (
            1.5 * contrast * rng.uniform(*settings.background_strength)
        )
    elif roll < settings.photo + settings.texture:
        image += textures.mottle(rng, view.size) * (
            0.6 * contrast * rng.uniform(*settings.background_strength)
        )

    if sign.surround is not None:
        level = ground_level + contrast * rng.uniform(*settings.surround_shift)
        _cover(image, _colour(rng, settings, level, settings.vivid_background), view.coverage(sign.surround))
    if sign.shadow is not None:
        # Beside dark ink a shadow stays pale, or it would close up the letters.
        level = ground_level * rng.uniform(0, 0.6) if ink_level == light else light - 0.4 * contrast
        _cover(image, _colour(rng, settings, level, 0.1), view.coverage(sign.shadow))
    if sign.outline is not None:
        level = ground_level + (ground_level - ink_level) * rng.uniform(-0.3, 1.0)
        _cover(image, _colour(rng, settings, level, 0.4), view.coverage(sign.outline))
    if rng.random() < settings.textured_ink:
        ink = ink + textures.mottle(rng, view.size) * (contrast * rng.uniform(*settings.ink_texture_strength))
    _cover(image, ink, view.coverage(sign.ink))

    if rng.random() < settings.stripes:
        image += _stripes(rng, view.size) * (contrast * rng.uniform(*settings.stripe_strength))
    if rng.random() < settings.scratches:
        _cover(image, _colour(rng, settings, rng.uniform(dark, light), 0.3), _scratches(rng, view.size))
    if rng.random() < settings.glare:
        glare = _spot(rng, view.size) * rng.uniform(*settings.glare_strength)
        _cover(image, np.full((3, 1, 1), 255, np.float32), glare)
    if rng.random() < settings.uneven_light:
        image *= 1 + (textures.shading(rng, view.size) - 0.3) * rng.uniform(*settings.light_strength)
    red, green, blue = image.clip(0, 255, out=image).astype(np.uint8)
    return cv2.merge((red, green, blue)), contrast


def _ground_of(photo: Planes, contrast: float, is_ink_dark: bool) -> tuple[Planes, float, float]:
    """A photo's mean colour and brightness, and a brightness of ink that stands out from it."""
    ground = photo.mean(axis=(1, 2), keepdims=True)
    level = float(ground.ravel() @ LUMA)
    if (level if is_ink_dark else 255 - level) < contrast:
        is_ink_dark = level > 127
    return ground, level, max(level - contrast, 0) if is_ink_dark else min(level + contrast, 255)


def _cover(image: Planes, colour: Planes, coverage: Field) -> None:
    change = colour - image
    change *= coverage
    image += change


def _colour(rng: Random, settings: Paint, level: float, vivid: float) -> Planes:
    """A colour of exactly this brightness, so that the ink stays legible whatever the hues."""
    level = min(max(level, 0), 255)
    chroma = rng.uniform(*(settings.vivid_chroma if rng.random() < vivid else settings.muted_chroma))
    hue = rng.gauss(rng.choice(COMMON_HUES), 0.025) % 1 if rng.random() < 0.8 else rng.random()
    red, green, blue = colorsys.hsv_to_rgb(hue, 1, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = min(chroma, level / luma, (255 - level) / (1 - luma))
    channels = [level + chroma * (channel - luma) for channel in (red, green, blue)]
    return np.array(channels, np.float32).reshape(3, 1, 1)


def _grid(size: Size) -> tuple[Field, Field]:
    return np.arange(size[0], dtype=np.float32)[:, None], np.arange(size[1], dtype=np.float32)


def _stripes(rng: Random, size: Size) -> Field:
    rows, columns = _grid(size)
    angle, frequency = rng.uniform(0, math.pi), math.tau / rng.uniform(4, 14)
    phase = columns * (frequency * math.cos(angle)) + rows * (frequency * math.sin(angle))
    wave: Field = np.sin(phase + rng.uniform(0, math.tau))
    return wave


def _scratches(rng: Random, size: Size) -> Field:
    mask = np.zeros(size, np.uint8)
    for _ in range(rng.randint(1, 4)):
        start, end = ((rng.randrange(size[1]), rng.randrange(size[0])) for _ in range(2))
        cv2.line(mask, start, end, rng.randint(150, 255), 1, cv2.LINE_AA)
    return mask * np.float32(1 / 255)


def _spot(rng: Random, size: Size) -> Field:
    rows, columns = _grid(size)
    across = (columns - rng.uniform(0, size[1])) / rng.uniform(10, 35)
    down = (rows - rng.uniform(0, size[0])) / rng.uniform(8, 30)
    spot: Field = np.exp(-(across**2)) * np.exp(-(down**2))
    return spot
