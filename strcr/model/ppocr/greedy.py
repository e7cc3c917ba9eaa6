"""Greedy CTC decoding: from logits by column to a reading by character."""

import torch
from torch import Tensor
from torch.nn import functional

from strcr.charset import END, PAD
from strcr.model.network import Reading

NEVER = -1e4  # a logit of probability 0; with minus infinity, losses would be NaN


def read_greedily(logits: Tensor, max_length: int, length: int | None = None) -> Reading:
    """A character has the logits of the most confident column of its run. The end has probability 1."""
    probability, best = logits.detach().softmax(2).max(2)
    emits = best != PAD
    starts_run = emits & (best != functional.pad(best, (1, 0), value=PAD)[:, :-1])
    if length is None:
        length = min(int(starts_run.sum(1).max()), max_length) + 1

    steps = torch.arange(length, device=logits.device)
    step_of_column = starts_run.cumsum(1) - 1
    in_run = emits[:, None] & (step_of_column[:, None] == steps[:, None])  # [N, T, columns]
    column, is_character = (in_run * probability[:, None]).argmax(2), in_run.any(2)

    crop = torch.arange(logits.shape[0], device=logits.device)[:, None]
    end = (torch.arange(logits.shape[2], device=logits.device) != END) * NEVER
    is_column = column[..., None] == torch.arange(logits.shape[1], device=logits.device)
    return Reading(
        logits=logits[crop, column].where(is_character[..., None], end),
        tokens=best.gather(1, column).where(is_character, END),
        attention=(is_column & in_run).to(logits.dtype),
    )
