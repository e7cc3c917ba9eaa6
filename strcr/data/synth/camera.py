"""What the camera does to the crop: blur, few pixels, grain, sharpening and compression.

Amounts follow the size of the letters, not of the crop, so a long word is as legible as a short one.
"""

import math
from random import Random

import cv2
import numpy as np

from . import textures
from .common import Picture
from .domains import Camera
from .geometry import View


def photograph(
    rng: Random, settings: Camera, image: Picture, view: View, stroke: float, contrast: float
) -> Picture:
    is_poor = rng.random() < settings.poor
    blur = rng.uniform(*(settings.poor_blur if is_poor else settings.soft_blur))
    blur = min(blur, settings.blur_per_stroke * stroke)
    height, width = view.size
    size = (width, height)
    # Shake and few pixels each take the place of some defocus: in full, together, they erase the word.
    if is_poor and rng.random() < settings.motion:
        image = _shake(rng, image, view, min(rng.uniform(*settings.motion_length), 2.5 * stroke))
        blur *= 0.6
    if is_poor and rng.random() < settings.low_resolution:
        pixels = rng.uniform(*settings.low_resolution_pixels)
        size = (_shrunk(width, pixels / view.cap_x), _shrunk(height, pixels / view.cap_y))
        blur = max(0.7 * blur, 0.3 / pixels)  # enough to stop aliasing
    image = _defocus(image, blur * view.cap_x, blur * view.cap_y)
    is_small = size != (width, height)
    if is_small:
        image = cv2.resize(image, size)

    deviation = contrast * rng.uniform(*settings.noise)
    image = cv2.addWeighted(image, 1, textures.grain(rng, size[1], size[0]), deviation, 0, dtype=cv2.CV_8U)
    if rng.random() < settings.sharpen:
        amount = rng.uniform(*settings.sharpen_amount)
        image = cv2.addWeighted(image, 1 + amount, cv2.blur(image, (3, 3)), -amount, 0)
    if rng.random() < settings.jpeg:
        image = _compress(image, round(rng.uniform(*settings.jpeg_quality)))
    if is_small:
        interpolation = cv2.INTER_NEAREST_EXACT if rng.random() < settings.pixelation else cv2.INTER_CUBIC
        image = cv2.resize(image, (width, height), interpolation=interpolation)
    return image


def _shrunk(side: int, scale: float) -> int:
    return min(side, max(6, round(side * scale)))


def _defocus(image: Picture, sigma_x: float, sigma_y: float) -> Picture:
    if max(sigma_x, sigma_y) < 0.4:
        return image
    kernel = (2 * math.ceil(2 * sigma_x) + 1, 2 * math.ceil(2 * sigma_y) + 1)
    return cv2.GaussianBlur(image, kernel, sigmaX=sigma_x, sigmaY=sigma_y)


def _shake(rng: Random, image: Picture, view: View, length: float) -> Picture:
    angle = rng.gauss(0, 0.7)  # cameras pan more than they nod
    x, y = round(length * view.cap_x * math.cos(angle) / 2), round(length * view.cap_y * math.sin(angle) / 2)
    path = np.zeros((2 * abs(y) + 1, 2 * abs(x) + 1), np.float32)
    cv2.line(path, (abs(x) - x, abs(y) - y), (abs(x) + x, abs(y) + y), 1)
    return cv2.filter2D(image, -1, path / path.sum())


def _compress(image: Picture, quality: int) -> Picture:
    _, data = cv2.imencode(
        ".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, quality)
    )
    decoded = cv2.imdecode(data, cv2.IMREAD_COLOR)
    assert decoded is not None
    return cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)
