"""Table 1: the operations and ranges of WeakAug and StrongAug, and how they are drawn.

Draws are made on the CPU, so the device never waits and a seed gives the same views everywhere.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from strcr.augment import colour, geometry

CPU_CHUNK = 32  # crops; WeakAug makes many passes, which are quicker while the crops stay in the cache


@dataclass(frozen=True)
class Operation:
    name: str
    function: Callable[[Tensor, Tensor], Tensor]
    span: tuple[float, float] | None = None
    is_geometry: bool = False  # geometry magnitudes take either sign

    def draw(self, count: int, random: Generator) -> Tensor:
        low, high = self.span or (0, 0)
        magnitudes = random.uniform(low, high, count)
        if self.is_geometry:
            magnitudes *= random.integers(0, 2, count) * 2 - 1
        return torch.from_numpy(magnitudes.astype(np.float32))

    def apply(self, crops: Tensor, magnitudes: Tensor, aspects: Tensor) -> Tensor:
        """Float crops [N, 3, H, W], with magnitudes [N] and aspect ratios [N] on the CPU."""
        if self.is_geometry:
            return geometry.warp(crops, self.function(magnitudes, aspects))
        return self.function(crops, magnitudes.to(crops.device, non_blocking=True).view(-1, 1, 1, 1))


WEAK = (
    Operation("Brightness", colour.brightness, (0.8, 1.2)),
    Operation("Contrast", colour.contrast, (0.9, 1.1)),
    Operation("Saturation", colour.saturation, (0.9, 1.1)),
    Operation("Hue", colour.hue, (-0.05, 0.05)),
)
STRONG_COLOUR = (
    Operation("AutoContrast", colour.autocontrast),
    Operation("Brightness", colour.brightness, (0.1, 1.9)),
    Operation("Color", colour.saturation, (0.1, 1.9)),
    Operation("Contrast", colour.contrast, (0.1, 1.9)),
    Operation("Equalize", colour.equalize),
    Operation("Posterize", colour.posterize, (4, 7.6)),
    Operation("Solarize", colour.solarize, (0, 230)),
    Operation("SolarizeAdd", colour.solarize_add, (-99, 99)),
)
STRONG_GEOMETRY = (
    Operation("Rotate", geometry.rotate, (10, 14), is_geometry=True),
    Operation("ShearX", geometry.shear_x, (0.1, 0.18), is_geometry=True),
    Operation("ShearY", geometry.shear_y, (0.1, 0.18), is_geometry=True),
    Operation("TranslateX", geometry.translate_x, (0.1, 0.18), is_geometry=True),
    Operation("TranslateY", geometry.translate_y, (0.1, 0.18), is_geometry=True),
)


def augment(policy: str, crops: Tensor, aspects: Tensor, random: Generator) -> Tensor:
    """A view of uint8 crops [N, 3, H, W], as floats from 0 to 255. Every crop has its own draw."""
    views = crops.contiguous().to(torch.float32, copy=True)
    if policy == "weak":
        draws = [operation.draw(len(views), random) for operation in WEAK]
        size = CPU_CHUNK if views.is_cpu else len(views)
        for rows in (slice(start, start + size) for start in range(0, len(views), size)):
            chunk = views[rows]
            for operation, magnitudes in zip(WEAK, draws, strict=True):
                chunk = operation.apply(chunk, magnitudes[rows], aspects[rows])
            views[rows] = chunk
    elif policy == "strong":
        for operations in (STRONG_GEOMETRY, STRONG_GEOMETRY, STRONG_COLOUR, STRONG_COLOUR):
            _apply_one_of(operations, views, aspects, random)
    return views


def _apply_one_of(operations: Sequence[Operation], views: Tensor, aspects: Tensor, random: Generator) -> None:
    """In place: each crop draws one operation, and has it applied with probability 0.5."""
    choices = random.integers(2 * len(operations), size=len(views))
    for choice, operation in enumerate(operations):
        chosen = torch.from_numpy(np.flatnonzero(choices == choice))
        if len(chosen):
            rows = chosen.to(views.device, non_blocking=True)
            magnitudes = operation.draw(len(chosen), random)
            views.index_copy_(
                0, rows, operation.apply(views.index_select(0, rows), magnitudes, aspects[chosen])
            )
