"""The CTC loss, for every network that has one."""

import torch
from torch import Tensor, nn

from strcr.charset import FIRST_CHARACTER


def ctc_per_character(summed_loss: nn.CTCLoss, logits: Tensor, tokens: Tensor) -> Tensor:
    """For logits [N, columns, classes], and tokens [N, T] that have no character after their end."""
    by_column = logits.log_softmax(2).transpose(0, 1)
    lengths = (tokens >= FIRST_CHARACTER).sum(1)
    total: Tensor = summed_loss(by_column, tokens, torch.full_like(lengths, len(by_column)), lengths)
    return total / lengths.sum().clamp(min=1)
