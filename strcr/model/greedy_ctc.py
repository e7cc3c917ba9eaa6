"""Greedy CTC decoding: from logits by column to a reading by character."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from strcr.charset import END, PAD
from strcr.model.network import Reading

NEVER = -1e4  # a logit of probability 0; with minus infinity, losses would be NaN


class Characters(NamedTuple):
    """Each step, as [N, T]. A character is the most confident column of its run."""

    tokens: Tensor
    probabilities: Tensor  # the end has 1, or 0 where nothing was read
    columns: Tensor


def find_characters(logits: Tensor, max_length: int, length: int | None = None) -> Characters:
    probability, best = logits.detach().softmax(2).max(2)
    emits = best != PAD
    starts_run = emits & (best != functional.pad(best, (1, 0), value=PAD)[:, :-1])
    if length is None:
        length = min(int(starts_run.sum(1).max()), max_length) + 1

    steps = torch.arange(length, device=logits.device)
    step_of_column = starts_run.long().cumsum(1) - 1
    in_run = emits[:, None] & (step_of_column[:, None] == steps[:, None])  # [N, T, columns]
    highest, column = (in_run * probability[:, None]).max(2)
    is_character = highest > 0
    # A blank is as sure of text that it cannot make out, such as a sideways word, as of no text.
    probabilities = highest.where(is_character | (steps == 0), 1)
    return Characters(best.gather(1, column).where(is_character, END), probabilities, column)


def read_greedily(logits: Tensor, max_length: int, length: int | None = None) -> Reading:
    tokens, _, column = find_characters(logits, max_length, length)
    is_character = (tokens != END)[..., None]
    crop = torch.arange(logits.shape[0], device=logits.device)[:, None]
    end = (torch.arange(logits.shape[2], device=logits.device) != END) * NEVER
    end = end * is_character[:, :1]  # even logits, the least confident, where nothing was read
    is_column = column[..., None] == torch.arange(logits.shape[1], device=logits.device)
    return Reading(
        logits[crop, column].where(is_character, end), tokens, (is_column & is_character).to(logits.dtype)
    )
