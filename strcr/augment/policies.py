"""Table 1: the operations and ranges of WeakAug and StrongAug, and how they are drawn.

Draws are made on the CPU, so the device never waits and a seed gives the same views everywhere.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from strcr.augment import colour, geometry
from strcr.augment.own import transformed
from strcr.own_code import is_label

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
        """Float crops [N, 3, H, W], with magnitudes [N] and aspect ratios [N]."""
        if self.is_geometry:
            return geometry.warp(crops, self.function(magnitudes, aspects))
        return self.function(crops, magnitudes.view(-1, 1, 1, 1))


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
# A policy is a row of stages. In each, a crop draws one of the stage's operations.
STAGES: dict[str, Sequence[Sequence[Operation]]] = {
    "none": (),
    "weak": [[operation] for operation in WEAK],
    "strong": (STRONG_GEOMETRY, STRONG_GEOMETRY, STRONG_COLOUR, STRONG_COLOUR),
}


class Draws(NamedTuple):
    choices: Tensor  # [stages, N]: which operation; a number past the last leaves the crop alone
    magnitudes: Tensor  # [stages, N]


def augment(policy: str, crops: Tensor, aspects: Tensor, random: Generator) -> Tensor:
    """A view of uint8 crops [N, 3, H, W] on the CPU, as floats from 0 to 255."""
    if is_label(policy):
        return transformed(policy, crops, random).float()
    return apply_draws(policy, crops, aspects, draw(policy, len(crops), random))


def batched(policy: str) -> str:
    """The policy for `draw` and `apply_draws`. A user's own has been applied before them, crop by crop."""
    return "none" if is_label(policy) else policy


def draw(policy: str, count: int, random: Generator) -> Draws:
    """Every crop has its own draw. StrongAug applies each drawn operation with probability 0.5."""
    stages = STAGES[policy]
    choices, magnitudes = np.zeros((len(stages), count), np.int64), np.zeros((len(stages), count), np.float32)
    for stage, operations in enumerate(stages):
        if policy == "strong":
            choices[stage] = random.integers(2 * len(operations), size=count)
        for choice, operation in enumerate(operations):
            chosen = np.flatnonzero(choices[stage] == choice)
            magnitudes[stage, chosen] = operation.draw(len(chosen), random).numpy()
    return Draws(torch.from_numpy(choices), torch.from_numpy(magnitudes))


def apply_draws(
    policy: str, crops: Tensor, aspects: Tensor, draws: Draws, fixed_shapes: bool = False
) -> Tensor:
    views = crops.contiguous().to(torch.float32, copy=True)
    if policy == "weak":
        size = len(views) if fixed_shapes else CPU_CHUNK
        for rows in (slice(start, start + size) for start in range(0, len(views), size)):
            chunk = views[rows]
            for operation, magnitudes in zip(WEAK, draws.magnitudes, strict=True):
                chunk = operation.apply(chunk, magnitudes[rows], aspects[rows])
            views[rows] = chunk
        return views
    apply_stage = _apply_to_all if fixed_shapes else _apply_to_chosen
    for operations, choices, magnitudes in zip(STAGES[policy], *draws, strict=True):
        views = apply_stage(operations, views, aspects, choices, magnitudes)
    return views


def _apply_to_chosen(
    operations: Sequence[Operation], views: Tensor, aspects: Tensor, choices: Tensor, magnitudes: Tensor
) -> Tensor:
    for choice, operation in enumerate(operations):
        if len(rows := (choices == choice).nonzero()[:, 0]):
            changed = operation.apply(views.index_select(0, rows), magnitudes[rows], aspects[rows])
            views.index_copy_(0, rows, changed)
    return views


def _apply_to_all(
    operations: Sequence[Operation], views: Tensor, aspects: Tensor, choices: Tensor, magnitudes: Tensor
) -> Tensor:
    """The same views with fixed shapes: all crops meet every operation, and each keeps the one it drew."""
    if operations[0].is_geometry:  # choose among the matrices, and warp once
        matrices = torch.stack([operation.function(magnitudes, aspects) for operation in operations])
        own = matrices[choices % len(operations), torch.arange(len(views), device=views.device)]
        return torch.where((choices < len(operations)).view(-1, 1, 1, 1), geometry.warp(views, own), views)
    result = views
    for choice, operation in enumerate(operations):
        changed = operation.apply(views, magnitudes, aspects)
        result = torch.where((choices == choice).view(-1, 1, 1, 1), changed, result)
    return result
