"""How the sign is seen: bent, turned, and cropped tightly around the word, all in one warp."""

import math
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from strcr.config import Size

from .common import Field, Mask
from .domains import Geometry
from .layout import Sign

OWN_WIDTHS = (8, 8192)  # the narrowest and widest crop that keeps its aspect ratio


@dataclass(frozen=True)
class Arc:
    radius: float  # positive for an arch, negative for a bowl

    def bend(self, x: Field, y: Field) -> tuple[Field, Field]:
        distance, angle = self.radius - y, x / self.radius
        return distance * np.sin(angle), self.radius - distance * np.cos(angle)

    def flatten(self, x: Field, y: Field) -> tuple[Field, Field]:
        across, up = x / self.radius, 1 - y / self.radius
        return self.radius * np.arctan2(across, up), self.radius * (1 - np.sqrt(across**2 + up**2))


@dataclass(frozen=True)
class Wave:
    height: float
    frequency: float
    phase: float

    def bend(self, x: Field, y: Field) -> tuple[Field, Field]:
        return x, y + self.height * np.sin(self.frequency * x + self.phase)

    def flatten(self, x: Field, y: Field) -> tuple[Field, Field]:
        return x, y - self.height * np.sin(self.frequency * x + self.phase)


@dataclass(frozen=True)
class View:
    aspect: float  # of the crop, before it is resized
    cap_x: float  # output pixels to a cap height, along the word
    cap_y: float  # and across it
    size: Size  # of the output
    warp: tuple[int, int]  # columns and rows: whole multiples of the output's, so thin strokes do not alias
    to_sign: Field  # [3, 3]: from the warp's pixels to the sign's
    grid: tuple[Field, Field] | None  # replaces the matrix for a bent word

    def coverage(self, mask: Mask) -> Field:
        """A mask of the sign as it falls on the crop, from 0 to 1."""
        if self.grid is None:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            seen = cv2.warpPerspective(mask, self.to_sign, self.warp, flags=flags)
        else:
            seen = cv2.remap(mask, *self.grid, cv2.INTER_LINEAR)
        if seen.shape != self.size:
            seen = cv2.resize(seen, self.size[::-1], interpolation=cv2.INTER_AREA)
        coverage = seen.astype(np.float32)  # faster than multiplying across types
        coverage *= 1 / 255
        return coverage


def draw_view(rng: Random, settings: Geometry, sign: Sign, size: tuple[int, int | None]) -> View:
    """With no width in `size`, the crop keeps its own aspect ratio."""
    cap = sign.cap_height
    x, y = sign.corners.T
    length = 2 * float(x.max())
    curve = _draw_curve(rng, settings, length, cap)
    points = sign.corners if curve is None else np.stack(curve.bend(x, y), axis=1)
    pose, stretch = _draw_pose(rng, settings, length, cap)
    xs, ys = cv2.perspectiveTransform(points[None], pose)[0].T.tolist()

    is_loose = rng.random() < settings.loose
    margin_x = settings.loose_margin_x if is_loose else settings.margin_x
    margin_y = settings.loose_margin_y if is_loose else settings.margin_y
    left = min(xs) - cap * stretch * rng.uniform(*margin_x)
    right = max(xs) + cap * stretch * rng.uniform(*margin_x)
    top = min(ys) - cap * rng.uniform(*margin_y)
    bottom = max(ys) + cap * rng.uniform(*margin_y)
    # A lone I or l cut to its ink would fill the crop with one colour.
    shortfall = max(0.0, 0.55 * cap * stretch - (right - left))
    left, width, height = left - shortfall / 2, right - left + shortfall, bottom - top

    out_height = size[0]
    out_width = size[1] or min(max(round(out_height * width / height), OWN_WIDTHS[0]), OWN_WIDTHS[1])
    columns = out_width * math.ceil(width / stretch / (1.5 * out_width))
    rows = out_height * math.ceil(height / (1.5 * out_height))
    step_x, step_y = width / columns, height / rows
    from_pixels = np.array([[step_x, 0, left + step_x / 2], [0, step_y, top + step_y / 2], [0, 0, 1]])
    to_word = cv2.invert(pose)[1] @ from_pixels
    centre_x, centre_y = (sign.ink.shape[1] - 1) / 2, (sign.ink.shape[0] - 1) / 2
    grid = None
    if curve is not None:
        u, v = np.arange(columns, dtype=np.float32), np.arange(rows, dtype=np.float32)[:, None]
        bent_x, bent_y, depth = (a * u + (b * v + c) for a, b, c in to_word.tolist())
        flat_x, flat_y = curve.flatten(bent_x / depth, bent_y / depth)
        grid = (flat_x + centre_x, flat_y + centre_y)
    return View(
        aspect=width / height,
        cap_x=cap * stretch * out_width / width,
        cap_y=cap * out_height / height,
        size=(out_height, out_width),
        warp=(columns, rows),
        to_sign=np.array([[1, 0, centre_x], [0, 1, centre_y], [0, 0, 1]]) @ to_word,
        grid=grid,
    )


def _draw_curve(rng: Random, settings: Geometry, length: float, cap: int) -> Arc | Wave | None:
    if rng.random() < settings.arc:
        radius = length / math.radians(rng.uniform(*settings.arc_angle))
        return Arc(max(radius, cap * settings.arc_min_radius) * rng.choice((1, 1, -1)))
    if rng.random() < settings.wave:
        frequency = math.tau / (cap * rng.uniform(*settings.wave_length))
        return Wave(cap * rng.uniform(*settings.wave_height), frequency, rng.uniform(0, math.tau))
    return None


def _draw_pose(rng: Random, settings: Geometry, length: float, cap: int) -> tuple[Field, float]:
    """A homography about the word's centre, and how much it stretches the word."""
    stretch = rng.uniform(*settings.stretch)
    shear = rng.uniform(*settings.slant_shear) if rng.random() < settings.slant else 0.0
    recession = 0.0
    if rng.random() < settings.perspective:
        stretch *= rng.uniform(*settings.foreshortening)
        recession = rng.uniform(*settings.perspective_strength) / max(length / 2, 2 * cap)

    roll = rng.random()
    if roll < settings.steep:
        degrees, rise = rng.uniform(*settings.steep_rotation) * rng.choice((1, -1)), 2 * settings.tilt_rise
    else:
        is_tilted = roll < settings.steep + settings.tilt
        degrees = rng.gauss(0, settings.tilt_rotation if is_tilted else settings.level_rotation)
        rise = settings.tilt_rise
    # In an upright box, a long word at an angle would leave its letters a few pixels high.
    limit = math.atan2(rise * cap, length * stretch)
    angle = max(-limit, min(limit, math.radians(degrees)))
    cos, sin = math.cos(angle), math.sin(angle)
    # A wall seen from the side keeps its letters upright; a rolled camera turns them with the baseline.
    lean = sin * rng.choice((0, 1))
    rows = [[stretch * cos, -lean - shear * stretch, 0], [stretch * sin, cos, 0], [recession, 0, 1]]
    return np.array(rows), stretch
