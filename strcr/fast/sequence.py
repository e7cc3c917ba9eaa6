"""The BiLSTM in bf16, without the ways in which its kernels would change a result."""

import torch
from torch import Tensor

from strcr.model.trba.sequence import BiLSTM


class SteadyBiLSTM(BiLSTM):
    def forward(self, columns: Tensor) -> Tensor:
        if columns.is_cuda:
            # Under autocast cuDNN's LSTM runs in fp16, where gradients without loss scaling may underflow.
            with torch.autocast("cuda", enabled=False):
                return super().forward(columns.float())
        # Where the two widths are equal, oneDNN sums a batch of one in another order than larger ones.
        # In a frozen bf16 model, a crop would then read differently alone.
        if self.linear.weight.dtype == torch.bfloat16 and columns.shape[::2] == (1, self.lstm.hidden_size):
            return super().forward(columns.repeat(2, 1, 1))[:1]
        return super().forward(columns)


class ContiguousLinear(torch.nn.Linear):
    """Unless its input is contiguous, as a lone crop's always is, Linear rounds before adding the bias."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.contiguous())
