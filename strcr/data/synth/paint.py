"""Colours, backgrounds and light, composed at the output size.

The image is kept as three planes here: NumPy broadcasts a mask over planes far faster than over pixels.
"""

import colorsys
import math
from random import Random

import cv2
import numpy as np

from . import textures
from .common import HEIGHT, WIDTH, Field, Picture, Planes
from .domains import Paint
from .geometry import View
from .layout import Sign

# Signs favour red, orange, yellow, green and blue over the hues between them.
COMMON_HUES = (0.0, 0.0, 0.98, 0.06, 0.1, 0.14, 0.14, 0.36, 0.55, 0.6, 0.62, 0.66)
COLUMNS = np.arange(WIDTH, dtype=np.float32)
ROWS = np.arange(HEIGHT, dtype=np.float32)[:, None]


def paint(rng: Random, settings: Paint, sign: Sign, view: View) -> tuple[Picture, float]:
    """The crop, and the difference in brightness between its ink and its background."""
    contrast = rng.uniform(*(settings.faint_contrast if rng.random() < settings.faint else settings.contrast))
    dark = rng.uniform(0, 255 - contrast)
    light = dark + contrast
    ink_level, ground_level = (dark, light) if rng.random() < settings.dark_ink else (light, dark)
    ground = _colour(rng, settings, ground_level, settings.vivid_background)
    ink = _colour(rng, settings, ink_level, settings.vivid_ink)

    image = np.empty((3, HEIGHT, WIDTH), np.float32)
    image[:] = ground
    roll = rng.random()
    if roll < settings.photo:
        image += textures.photo_patch(rng) * (1.5 * contrast * rng.uniform(*settings.background_strength))
    elif roll < settings.photo + settings.texture:
        image += textures.mottle(rng) * (0.6 * contrast * rng.uniform(*settings.background_strength))

    if sign.surround is not None:
        level = ground_level + contrast * rng.uniform(-1.2, 1.2)
        _cover(image, _colour(rng, settings, level, settings.vivid_background), view.coverage(sign.surround))
    if sign.shadow is not None:
        # Beside dark ink a shadow stays pale, or it would close up the letters.
        level = ground_level * rng.uniform(0, 0.6) if ink_level == light else light - 0.4 * contrast
        _cover(image, _colour(rng, settings, level, 0.1), view.coverage(sign.shadow))
    if sign.outline is not None:
        level = ground_level + (ground_level - ink_level) * rng.uniform(-0.3, 1.0)
        _cover(image, _colour(rng, settings, level, 0.4), view.coverage(sign.outline))
    if rng.random() < settings.textured_ink:
        ink = ink + textures.mottle(rng) * (contrast * rng.uniform(*settings.ink_texture_strength))
    _cover(image, ink, view.coverage(sign.ink))

    if rng.random() < settings.stripes:
        image += _stripes(rng) * (contrast * rng.uniform(*settings.stripe_strength))
    if rng.random() < settings.scratches:
        _cover(image, _colour(rng, settings, rng.uniform(dark, light), 0.3), _scratches(rng))
    if rng.random() < settings.glare:
        _cover(image, np.full((3, 1, 1), 255, np.float32), _spot(rng) * rng.uniform(*settings.glare_strength))
    if rng.random() < settings.uneven_light:
        image *= 1 + (textures.shading(rng) - 0.3) * rng.uniform(*settings.light_strength)
    return cv2.merge(list(image.clip(0, 255).astype(np.uint8))), contrast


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


def _stripes(rng: Random) -> Field:
    angle, frequency = rng.uniform(0, math.pi), math.tau / rng.uniform(4, 14)
    phase = COLUMNS * (frequency * math.cos(angle)) + ROWS * (frequency * math.sin(angle))
    wave: Field = np.sin(phase + rng.uniform(0, math.tau))
    return wave


def _scratches(rng: Random) -> Field:
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for _ in range(rng.randint(1, 4)):
        start, end = ((rng.randrange(WIDTH), rng.randrange(HEIGHT)) for _ in range(2))
        cv2.line(mask, start, end, rng.randint(150, 255), 1, cv2.LINE_AA)
    return mask * np.float32(1 / 255)


def _spot(rng: Random) -> Field:
    across = (COLUMNS - rng.uniform(0, WIDTH)) / rng.uniform(10, 35)
    down = (ROWS - rng.uniform(0, HEIGHT)) / rng.uniform(8, 30)
    spot: Field = np.exp(-(across**2)) * np.exp(-(down**2))
    return spot
