"""The target model, and the pseudo-labels that it gives."""

import copy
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
        self._statistics = list(self.model.buffers()), list(online.buffers())

    @torch.no_grad()
    def update(self) -> None:
        torch._foreach_lerp_(*self._weights, 1 - self._decay)
        torch._foreach_copy_(*self._statistics)

    @torch.no_grad()
    def read(self, crops: Tensor) -> Reading:
        reading: Reading = self.model(crops)
        return reading


class PseudoLabels(NamedTuple):
    logits: Tensor  # [N, T, classes]
    tokens: Tensor  # [N, T]
    steps: Tensor  # [N, T]: true up to and including the end token
    kept: Tensor  # [N]


def is_word(tokens: Tensor) -> Tensor:
    """[N]: a reading can be a pseudo-label only if it is not empty and has an end."""
    return (tokens[:, 0] >= FIRST_CHARACTER) & (tokens == END).any(1)


def confidence_filter(reading: Reading, threshold: float) -> PseudoLabels:
    kept = (reading.confidence >= threshold) & is_word(reading.tokens)
    return PseudoLabels(reading.logits, reading.tokens, reading.steps, kept)
