"""What all networks that read by CTC share."""

import torch
from torch import Tensor, nn

from strcr.charset import END, PAD, START, UNKNOWN
from strcr.config import Architecture
from strcr.model.ctc import ctc_per_character
from strcr.model.greedy_ctc import NEVER, find_characters, read_greedily
from strcr.model.network import Decoding, Network, ParameterGroups, Reading


class CTCNetwork(Network):
    """A subclass supplies `encode`, and a `classifier` from its columns to the classes."""

    IS_CTC = True
    NO_CHARACTER = PAD  # CTC's blank
    classifier: nn.Linear
    never_emitted: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.ctc_loss = nn.CTCLoss(PAD, "sum", zero_infinity=True)  # too long a text counts 0
        never_emitted = torch.zeros(len(self.charset))
        never_emitted[[UNKNOWN, START, END]] = NEVER
        self.register_buffer("never_emitted", never_emitted, persistent=False)

    def read(self, columns: Tensor, length: int | None = None, project: bool = False) -> Reading:
        return read_greedily(self.classify(columns), self.architecture.max_length, length)

    def read_briefly(self, columns: Tensor, length: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
        logits = self.classify(columns)
        tokens, probabilities, _ = find_characters(logits, self.architecture.max_length, length)
        return tokens, probabilities, logits

    def read_for_export(self, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.read_briefly(columns, self.architecture.max_length + 1)

    def follow(self, columns: Tensor, tokens: Tensor, steps: Tensor) -> Decoding:
        """CTC is fed no tokens: its steps here are its columns."""
        return Decoding(columns, columns)

    def classify(self, states: Tensor, project: bool = False) -> Tensor:
        # Masking the bias saves a pass over the logits.
        return nn.functional.linear(states, self.classifier.weight, self.classifier.bias + self.never_emitted)

    def supervised_loss(self, columns: Tensor, logits: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        return {"supervised": ctc_per_character(self.ctc_loss, logits, tokens)}

    def parameter_groups(self) -> ParameterGroups:
        # A depthwise filter is not a matrix: each of its rows sees another channel.
        matrices = (weight for weight in self.parameters() if weight.ndim > 1 and weight.shape[1] > 1)
        return ParameterGroups(
            by_class=list(self.classifier.parameters()),
            hidden_matrices=[weight for weight in matrices if weight is not self.classifier.weight],
        )
