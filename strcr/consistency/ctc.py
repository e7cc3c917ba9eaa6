"""The auxiliary CTC loss on the encoder's columns, which gets short runs started."""

import torch
from torch import Tensor
from torch.nn import functional

from strcr.charset import PAD

IMPOSSIBLE = -1e5  # a log-probability; with minus infinity, gradients would be NaN


def ctc_loss(logits: Tensor, tokens: Tensor, lengths: Tensor, fixed_shapes: bool = False) -> Tensor:
    """Per character. `lengths` leaves out the end token, PAD is the blank, and too long a word counts 0."""
    by_column = logits.log_softmax(2).transpose(0, 1)
    if fixed_shapes:
        return _on_device(by_column, tokens, lengths) / lengths.sum()
    columns = torch.full_like(lengths, len(by_column))
    total = functional.ctc_loss(by_column, tokens, columns, lengths, PAD, "sum", zero_infinity=True)
    return total / lengths.sum()


def _on_device(by_column: Tensor, tokens: Tensor, lengths: Tensor) -> Tensor:
    """CTC's forward algorithm. PyTorch's own reads the lengths on the host, which a CUDA graph cannot."""
    states = torch.stack([torch.full_like(tokens, PAD), tokens], 2).flatten(1)  # a blank before each token
    no_skip = (states == functional.pad(states, (2, 0), value=PAD)[:, :-2]) * IMPOSSIBLE
    first, *rest = by_column.gather(2, states.expand(len(by_column), -1, -1)).unbind()
    paths = functional.pad(first[:, :2], (0, states.shape[1] - 2), value=IMPOSSIBLE)
    for emitted in rest:
        before = functional.pad(paths, (2, 0), value=IMPOSSIBLE)
        paths = torch.logaddexp(torch.logaddexp(paths, before[:, 1:-1]), before[:, :-2] + no_skip) + emitted
    ends = paths.gather(1, torch.stack([2 * lengths - 1, 2 * lengths], 1)).logsumexp(1)
    return -(ends * (ends > IMPOSSIBLE / 2)).sum()
