"""Geometry operations, which act as if on the crop at its own aspect ratio.

Each takes magnitudes [N] and aspect ratios [N] (width / height before resizing), and gives matrices
[N, 2, 3]. A matrix maps an output position to the position it shows, with both axes from -1 to 1.
Signs are those of Pillow's `rotate` and affine `transform`; shears are about the top left corner, as there.
"""

import torch
from torch import Tensor
from torch.nn import functional


def _matrices(like: Tensor, *entries: Tensor | float) -> Tensor:
    zeros = torch.zeros_like(like)
    return torch.stack([zeros + entry for entry in entries], 1).view(-1, 2, 3)


def rotate(degrees: Tensor, aspects: Tensor) -> Tensor:
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return _matrices(aspects, cos, -sin / aspects, 0, sin * aspects, cos, 0)


def shear_x(slope: Tensor, aspects: Tensor) -> Tensor:
    return _matrices(aspects, 1, slope / aspects, slope / aspects, 0, 1, 0)


def shear_y(slope: Tensor, aspects: Tensor) -> Tensor:
    return _matrices(aspects, 1, 0, 0, slope * aspects, 1, slope * aspects)


def translate_x(share: Tensor, aspects: Tensor) -> Tensor:
    return _matrices(aspects, 1, 0, 2 * share, 0, 1, 0)


def translate_y(share: Tensor, aspects: Tensor) -> Tensor:
    return _matrices(aspects, 1, 0, 0, 0, 1, 2 * share)


def warp(crops: Tensor, matrices: Tensor) -> Tensor:
    """Resample crops [N, 3, H, W]; uncovered pixels are black."""
    height, width = crops.shape[2:]
    y, x = ((torch.arange(size, device=crops.device) * 2 + 1) / size - 1 for size in (height, width))
    across, down, shift = matrices[:, :, :, None, None].unbind(2)
    grid = (across * x + (down * y[:, None] + shift)).permute(0, 2, 3, 1)  # far quicker than affine_grid
    return functional.grid_sample(crops, grid, align_corners=False).round_()
