"""What can be said about a crop's ink without learning. A small network then has far less to learn.

Only plain arithmetic is used, since the ONNX export runs these same functions on symbols.
"""

import torch
from torch import Tensor

from strcr.config import Size

FAINTEST = 4  # grey levels; keeps the noise of a blank crop from being blown up
SKEW_WEIGHT = 0.3
REFITS = 3
BAND_DEVIATIONS = 2.8  # half the band's height, in standard deviations of the ink; less would cut accents off


def light_on_dark(crops: Tensor, size: Size) -> Tensor:
    """[N, 3, H, W] floats with no mean colour, unit contrast, and ink that is lighter than its ground."""
    height, width = size
    centred = crops - crops.mean((2, 3), keepdim=True)
    images = centred / ((centred * centred).mean((1, 2, 3), keepdim=True).sqrt() + FAINTEST)
    # Ink is what sets the middle apart from the top and bottom edges, and it covers fewer pixels.
    grey, rim = images.mean((1,), keepdim=True), height // 16
    middle = grey[:, :, height // 4 : -height // 4, width // 10 : -width // 10]
    evidence = _mean(middle) - (_mean(grey[:, :, :rim]) + _mean(grey[:, :, -rim:])) / 2
    return images * (evidence + _mean(grey * grey * grey) * SKEW_WEIGHT).sign()


def band_edges(images: Tensor, size: Size, x: Tensor, side: Tensor) -> Tensor:
    """The height at `x` of the top (`side` -1) or bottom (1) of a parabolic band around the ink.

    Takes images from `light_on_dark`, and `x` and `side` as [points, 1]. Gives [N, 1, points, 1].
    """
    rows, columns = ((torch.arange(n, device=x.device) * 2 + 1) / n - 1 for n in size)
    rows, columns = rows[:, None], columns[1:]
    shapes = (columns, x, 0.01), (columns**2 - 1 / 3, x**2 - 1 / 3, 0.02)  # slope and bend, each damped
    grey = images.mean((1,), keepdim=True)
    right, left = grey[:, :, :, 1:], grey[:, :, :, :-1]
    # Upright strokes mark letters, but not rules or the edges of a sign.
    strokes = (right - left).abs() * (right + 0.5).clamp(0, 1.5)
    weights = ink = strokes * strokes.sqrt() * (1 - 0.6 * rows**2) + 1e-6
    for _ in range(REFITS):
        weights = weights / _mean(weights)
        mass, moment = weights.mean((2,), keepdim=True), (weights * rows).mean((2,), keepdim=True)
        middle = at_x = _mean(moment)
        for along, at_points, damping in shapes:
            amount = _mean((moment - mass * middle) * along) / (_mean(mass * along**2) + damping)
            middle, at_x = middle + amount * along, at_x + amount * at_points
        squared = (middle - rows) * (middle - rows)
        variance = _mean(weights * squared)
        far = squared / (variance * 4 + 1e-6)
        weights = ink / (far * far * far + 1)  # neighbouring lines fade out
    return (at_x + (variance.sqrt() * BAND_DEVIATIONS).clamp(0.45, 1.05) * side).clamp(-1.05, 1.05)


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)
