"""What can be said about a crop's ink without learning. A small network then has far less to learn."""

from collections.abc import Mapping

import torch
from torch import Tensor

CONSTANTS: dict[str, float] = {
    "faintest": 4,  # grey levels; keeps the noise of a blank crop from being blown up
    "skew_weight": 0.3,
    "stroke_weight": 0,
    "edge_discount": 0.6,  # of strokes at the top and bottom of a crop
    "slope_damping": 0.01,
    "bend_damping": 0.02,
    "refits": 3,
    "band_deviations": 2.8,  # half the band's height, in deviations of the ink; less would cut accents off
    "narrowest_band": 0.45,
    "widest_band": 1.05,
}


def light_on_dark(crops: Tensor, constants: Mapping[str, float]) -> Tensor:
    """[N, 3, H, W] floats with no mean colour, unit contrast, and ink that is lighter than its ground."""
    height, width = crops.shape[2:]
    centred = crops - _mean(crops)
    images = centred / ((centred * centred).mean((1, 2, 3), keepdim=True).sqrt() + constants["faintest"])
    # Ink is what sets the middle apart from the top and bottom edges, and it covers fewer pixels.
    grey, rim = images.mean(1, keepdim=True), height // 16
    middle = grey[:, :, height // 4 : -height // 4, width // 10 : -width // 10]
    evidence = _mean(middle) - (_mean(grey[:, :, :rim]) + _mean(grey[:, :, -rim:])) / 2
    evidence = evidence + _mean(grey * grey * grey) * constants["skew_weight"]
    if constants[
        "stroke_weight"
    ]:  # the dark car around a plate fools those two, but edges lie nearer the ink
        right, left = middle[:, :, :, 1:], middle[:, :, :, :-1]
        edges, levels = (right - left).abs(), (right + left) / 2
        at_edges = _mean(edges * (levels - _mean(levels))) / (_mean(edges) + 1e-6)
        evidence = evidence + at_edges * constants["stroke_weight"]
    return images * evidence.sign()


def band_edges(images: Tensor, x: Tensor, side: Tensor, constants: Mapping[str, float]) -> Tensor:
    """The height at `x` of the top (`side` -1) or bottom (1) of a parabolic band around the ink.

    Takes images from `light_on_dark`, and `x` and `side` as [points, 1]. Gives [N, points, 1].
    """
    rows, columns = ((torch.arange(n, device=x.device) * 2 + 1) / n - 1 for n in images.shape[2:])
    rows, columns = rows[:, None], columns[1:]
    slope = columns, x, constants["slope_damping"]
    bend = columns**2 - 1 / 3, x**2 - 1 / 3, constants["bend_damping"]
    grey = images.mean(1, keepdim=True)
    right, left = grey[:, :, :, 1:], grey[:, :, :, :-1]
    # Upright strokes mark letters, but not rules or the edges of a sign.
    strokes = (right - left).abs() * (right + 0.5).clamp(0.0, 1.5)
    weights = ink = strokes * strokes.sqrt() * (1 - constants["edge_discount"] * rows**2) + 1e-6
    for _ in range(int(constants["refits"])):
        weights = weights / _mean(weights)
        mass, moment = weights.mean(2, keepdim=True), (weights * rows).mean(2, keepdim=True)
        middle = at_x = _mean(moment)
        for along, at_points, damping in (slope, bend):
            amount = _mean((moment - mass * middle) * along) / (_mean(mass * along**2) + damping)
            middle, at_x = middle + amount * along, at_x + amount * at_points
        squared = (middle - rows) * (middle - rows)
        variance = _mean(weights * squared)
        far = squared / (variance * 4 + 1e-6)
        weights = ink / (far * far * far + 1)  # neighbouring lines fade out
    widest = constants["widest_band"]
    half_height = (variance.sqrt() * constants["band_deviations"]).clamp(constants["narrowest_band"], widest)
    return (at_x + half_height * side).clamp(-widest, widest)[:, 0]


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)
