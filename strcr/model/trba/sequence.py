"""The BiLSTM, which gives each column its context."""

from torch import Tensor, nn


class BiLSTM(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True)
        self.linear = nn.Linear(2 * hidden, hidden)

    def forward(self, columns: Tensor) -> Tensor:
        """[N, columns, inputs] to [N, columns, hidden]."""
        mixed: Tensor = self.linear(self.lstm(columns)[0])
        return mixed
