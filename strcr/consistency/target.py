"""The target model, and the pseudo-labels that it gives."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn

from strcr.charset import END, FIRST_CHARACTER, PAD
from strcr.model.network import Network, Reading

CERTAIN = 1e4  # a logit of probability 1, however it is sharpened


class TargetModel:
    """A moving average of the online model, in fp32: in bf16 it would not move at 0.999."""

    IS_GUIDED = False  # whether anything but the model has a say in its readings

    def __init__(self, online: Network, decay: float) -> None:
        self.model = copy.deepcopy(online).eval().requires_grad_(False)
        self._online, self._decay = online, decay

    def update(self) -> None:
        """Average the weights, and copy BatchNorm's statistics."""
        _average(list(self.model.parameters()), list(self._online.parameters()), self._decay)
        _average(self.model.statistics(), self._online.statistics(), decay=0)

    @torch.no_grad()
    def read(self, crops: Tensor) -> Reading:
        return self.model.forward(crops)


def _average(target: list[Tensor], online: list[Tensor], decay: float) -> None:
    if target:
        get_ema_multi_avg_fn(decay)(target, online, None)


class PseudoLabels(NamedTuple):
    logits: Tensor  # [N, T, classes]
    tokens: Tensor  # [N, T]
    steps: Tensor  # [N, T]: true up to and including the end token
    kept: Tensor  # [N]
    ratio: Tensor  # the confident ratio: the share of the whole batch that is kept
    turned: Tensor | None = None  # [N]: true for a crop that the target read upside down


def is_kept(tokens: Tensor, confidence: Tensor, threshold: float) -> Tensor:
    """[N]: a reading becomes a pseudo-label if it is confident, is not empty, and has an end."""
    return (confidence >= threshold) & (tokens[:, 0] >= FIRST_CHARACTER) & (tokens == END).any(1)


def confidence_filter(reading: Reading, threshold: float) -> PseudoLabels:
    kept = is_kept(reading.tokens, reading.confidence, threshold)
    return PseudoLabels(
        reading.logits, reading.tokens, reading.steps, kept, kept.float().mean(), reading.turned
    )


def taught_labels(tokens: Tensor, classes: int, kept_share: float) -> PseudoLabels:
    """From a fixed teacher's readings [N, T], which the filter has passed before training."""
    logits = CERTAIN * functional.one_hot(tokens, classes).float()
    kept = tokens[:, 0] >= FIRST_CHARACTER
    return PseudoLabels(logits, tokens, tokens != PAD, kept, logits.new_full((), kept_share))
