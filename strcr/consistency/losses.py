"""The consistency loss. Logits are [N, T, classes]; masks multiply."""

import torch
from torch import Tensor
from torch.nn import functional

from strcr.charset import PAD
from strcr.consistency.target import PseudoLabels


def sharpen(logits: Tensor, temperature: float) -> Tensor:
    return (logits / temperature).softmax(-1)


def consistency_loss(online_logits: Tensor, pseudo: PseudoLabels, kind: str, temperature: float) -> Tensor:
    """The mean over the kept crops' steps, times the confident ratio."""
    online, target = online_logits.log_softmax(2), sharpen(pseudo.logits, temperature)
    counted = pseudo.steps & pseudo.kept[:, None]
    if kind == "kl":
        losses = functional.kl_div(online, target, reduction="none").sum(2)
    elif kind == "ce":
        losses = -online.gather(2, pseudo.tokens[:, :, None])[:, :, 0]
    elif kind == "mse":
        losses = (online.exp() - target).square().sum(2)
    else:
        losses = _ctc(online, pseudo)
    return (losses * counted).sum() / counted.sum().clamp(min=1) * pseudo.ratio


def _ctc(by_column: Tensor, pseudo: PseudoLabels) -> Tensor:
    """[N, 1]: each word's CTC loss, shared among its steps. Columns of two views are not aligned."""
    steps = pseudo.steps.sum(1)
    columns = torch.full_like(steps, by_column.shape[1])
    per_word = functional.ctc_loss(
        by_column.transpose(0, 1), pseudo.tokens, columns, steps - 1, PAD, "none", zero_infinity=True
    )
    return (per_word / steps)[:, None]
