"""Colour operations with Pillow's meanings.

Each takes crops [N, 3, H, W] as floats holding whole numbers from 0 to 255, and one magnitude a crop as
[N, 1, 1, 1]. It returns crops of the same kind.
"""

import torch
from torch import Tensor


def _grey(crops: Tensor) -> Tensor:
    red, green, blue = crops.chunk(3, 1)
    return (red * 0.299).add_(green, alpha=0.587).add_(blue, alpha=0.114).round_()


def _blend(base: Tensor, crops: Tensor, factor: Tensor) -> Tensor:
    return torch.addcmul(base, crops - base, factor).clamp_(0, 255).floor_()


def brightness(crops: Tensor, factor: Tensor) -> Tensor:
    return (crops * factor).clamp_(0, 255).floor_()


def contrast(crops: Tensor, factor: Tensor) -> Tensor:
    return _blend(_grey(crops).mean((2, 3), keepdim=True).round_(), crops, factor)


def saturation(crops: Tensor, factor: Tensor) -> Tensor:
    return _blend(_grey(crops), crops, factor)


def hue(crops: Tensor, turn: Tensor) -> Tensor:
    """Turn the hue of HSV by a share of the full circle."""
    red, green, blue = crops.split(1, 1)
    value = torch.maximum(torch.maximum(red, green), blue)
    chroma = value - torch.minimum(torch.minimum(red, green), blue)
    # Which channel is highest, as 0 or 1: arithmetic is several times faster than `where` on a CPU.
    is_red = (red - value).add_(1).clamp_(min=0)
    is_green = (green - value).add_(1).clamp_(min=0).mul_(1 - is_red)
    arc = torch.lerp(red - green + 4 * chroma, blue - red + 2 * chroma, is_green).lerp_(green - blue, is_red)
    sector = arc.div_(chroma.clamp(min=1)).add_(6 * turn)
    offset = sector - torch.arange(0, 6, 2, device=crops.device).view(3, 1, 1)
    distance = offset.sub_((offset / 6).round_(), alpha=6).abs_()
    return torch.addcmul(value, chroma, distance.sub_(1).clamp_(0, 1), value=-1).round_()


def autocontrast(crops: Tensor, _: Tensor) -> Tensor:
    low, high = crops.amin((2, 3), keepdim=True), crops.amax((2, 3), keepdim=True)
    flat = low == high
    low, high = low.masked_fill(flat, 0), high.masked_fill(flat, 255)
    return (crops - low).mul_(255).div_(high - low).floor_()


def equalize(crops: Tensor, _: Tensor) -> Tensor:
    levels = crops.flatten(2).long()
    counts = crops.new_zeros(*levels.shape[:2], 256).scatter_add_(2, levels, crops.new_ones(levels.shape))
    brightest = counts.gather(2, crops.flatten(2).amax(2, keepdim=True).long())
    step = ((levels.shape[2] - brightest) / 255).floor_()
    table = ((counts.cumsum(2) - counts + (step / 2).floor_()) / step.clamp(min=1)).floor_().clamp_(max=255)
    table = torch.where(step > 0, table, torch.arange(256, device=crops.device))
    return table.gather(2, levels).view_as(crops)


def posterize(crops: Tensor, bits: Tensor) -> Tensor:
    quantum = 2 ** (8 - bits.floor())
    return (crops / quantum).floor_().mul_(quantum)


def solarize(crops: Tensor, amount: Tensor) -> Tensor:
    """Invert the levels from 256 - amount up."""
    inverted = (crops - (255 - amount.floor())).clamp_(0, 1)
    return torch.lerp(crops, 255 - crops, inverted)


def solarize_add(crops: Tensor, addition: Tensor) -> Tensor:
    shifted = (crops + addition.trunc()).clamp_(0, 255)
    return torch.minimum(shifted, 255 - shifted)  # solarizing at 128
