"""The target model, and the pseudo-labels that it gives."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor

from strcr.charset import END, FIRST_CHARACTER
from strcr.model.decoder import Reading
from strcr.model.trba import TRBA


class TargetModel:
    """A moving average of the online model, in fp32: in bf16 it would not move at 0.999."""

    def __init__(self, online: TRBA, decay: float) -> None:
        self.model = copy.deepcopy(online).eval().requires_grad_(False)
        for module in self.model.modules():
            if isinstance(module, torch.nn.LSTM):
                module.flatten_parameters()  # a copy loses the single block of weights that cuDNN wants
        self._decay = decay
        self._weights = list[Tensor](self.model.parameters()), list[Tensor](online.parameters())
        self._statistics = self.model.statistics(), online.statistics()

    @torch.no_grad()
    def update(self) -> None:
        torch._foreach_lerp_(*self._weights, 1 - self._decay)
        torch._foreach_copy_(*self._statistics)

    @torch.no_grad()
    def read(self, crops: Tensor, bf16: bool = False, fixed_shapes: bool = False) -> Reading:
        reading: Reading = self.model(crops, bf16, fixed_shapes)
        return reading


class PseudoLabels(NamedTuple):
    logits: Tensor  # [N, T, classes]
    tokens: Tensor  # [N, T]
    steps: Tensor  # [N, T]: true up to and including the end token
    kept: Tensor  # [N]
    ratio: Tensor  # the confident ratio: the share of the whole batch that is kept

    def kept_rows(self, multiple: int) -> Tensor:
        """The kept rows, filled up with dropped ones so that batches come in few sizes."""
        count = max(math.ceil(int(self.kept.sum()) / multiple), 1) * multiple
        return self.kept.argsort(descending=True, stable=True)[:count]

    def select(self, rows: Tensor) -> "PseudoLabels":
        return PseudoLabels(
            self.logits[rows], self.tokens[rows], self.steps[rows], self.kept[rows], self.ratio
        )


def is_word(tokens: Tensor) -> Tensor:
    """[N]: a reading can be a pseudo-label only if it is not empty and has an end."""
    return (tokens[:, 0] >= FIRST_CHARACTER) & (tokens == END).any(1)


def confidence_filter(reading: Reading, threshold: float) -> PseudoLabels:
    kept = (reading.confidence >= threshold) & is_word(reading.tokens)
    return PseudoLabels(reading.logits, reading.tokens, reading.steps, kept, kept.float().mean())
