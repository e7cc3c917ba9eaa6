"""The BiLSTM, which gives each column its context."""

import torch
from torch import Tensor, nn


class BiLSTM(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True)
        self.linear = nn.Linear(2 * hidden, hidden)

    def forward(self, columns: Tensor) -> Tensor:
        """[N, columns, inputs] to [N, columns, hidden]."""
        # Where the two widths are equal, oneDNN sums a batch of one in another order than larger ones.
        # In a frozen bf16 model, a crop would then read differently alone.
        if self.linear.weight.dtype == torch.bfloat16 and columns.shape[::2] == (1, self.lstm.hidden_size):
            return self.forward(columns.repeat(2, 1, 1))[:1]
        # Unless its input is contiguous, as a lone crop's always is, Linear rounds before adding the bias.
        mixed: Tensor = self.linear(self.lstm(columns)[0].contiguous())
        return mixed
