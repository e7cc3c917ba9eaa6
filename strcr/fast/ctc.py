"""CTC that stays on the device. PyTorch's own reads the lengths on the host, which a CUDA graph cannot."""

import torch
from torch import Tensor, nn
from torch.nn import functional

IMPOSSIBLE = -1e5  # a log-probability; with minus infinity, gradients would be NaN


class DeviceCTCLoss(nn.CTCLoss):
    """The sum over words that use every column, where too long a word counts 0. Other forms are torch's."""

    def forward(self, by_column: Tensor, tokens: Tensor, columns: Tensor, lengths: Tensor) -> Tensor:
        if self.reduction != "sum" or not self.zero_infinity:
            return super().forward(by_column, tokens, columns, lengths)
        states = torch.stack([torch.full_like(tokens, self.blank), tokens], 2).flatten(1)
        no_skip = (states == functional.pad(states, (2, 0), value=self.blank)[:, :-2]) * IMPOSSIBLE
        first, *rest = by_column.gather(2, states.expand(len(by_column), -1, -1)).unbind()
        paths = functional.pad(first[:, :2], (0, states.shape[1] - 2), value=IMPOSSIBLE)
        for emitted in rest:
            before = functional.pad(paths, (2, 0), value=IMPOSSIBLE)
            paths = torch.logaddexp(torch.logaddexp(paths, before[:, 1:-1]), before[:, :-2] + no_skip)
            paths = paths + emitted
        ends = paths.gather(1, torch.stack([2 * lengths - 1, 2 * lengths], 1)).logsumexp(1)
        return -(ends * (ends > IMPOSSIBLE / 2)).sum()
