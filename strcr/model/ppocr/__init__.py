"""PP-OCRv6 small (PaddlePaddle): LCNetV4, two attention blocks and CTC.

It has no BatchNorm: the published statistics are folded into the convolutions, so training cannot move them.
"""

import torch
from torch import Tensor, nn

from strcr.charset import END, PAD, START, UNKNOWN
from strcr.config import Architecture
from strcr.errors import StrcrError
from strcr.model.ctc import ctc_per_character
from strcr.model.network import Decoding, Network, ParameterGroups, Reading
from strcr.model.ppocr.backbone import CHANNELS, HEIGHT, Backbone
from strcr.model.ppocr.greedy import NEVER, find_characters, read_greedily
from strcr.model.ppocr.sequence import WIDTH, SequenceEncoder


class PPOCR(Network):
    """Gives one column for 8 pixels of width. Crops are padded on the right with grey."""

    IS_CTC = True
    NO_CHARACTER = PAD  # CTC's blank
    never_emitted: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        if (height := architecture.image_size[0]) != HEIGHT:
            raise StrcrError(f"The network ppocr needs an image_size that is {HEIGHT} high, not {height}.")
        self.backbone = Backbone()
        self.sequence = SequenceEncoder(CHANNELS)
        self.classifier = nn.Linear(WIDTH, len(self.charset))
        self.ctc_loss = nn.CTCLoss(PAD, "sum", zero_infinity=True)  # too long a text counts 0
        never_emitted = torch.zeros(len(self.charset))
        never_emitted[[UNKNOWN, START, END]] = NEVER
        self.register_buffer("never_emitted", never_emitted, persistent=False)

    def encode(self, crops: Tensor) -> Tensor:
        if self.architecture.keep_shape:  # as in reading, where crops come padded
            padding = self.widths.padding(crops.shape[3])
            crops = nn.functional.pad(crops, (0, padding), value=self.widths.padding_grey)
        bgr = crops.flip(1) / 127.5 - 1
        columns: Tensor = self.sequence(self.backbone(bgr))
        return columns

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
        hidden = [*self.backbone.parameters(), *self.sequence.parameters()]
        return ParameterGroups(
            by_class=list(self.classifier.parameters()),
            stages=[list(stage.parameters()) for stage in (self.backbone.stem, *self.backbone.stages)],
            # A depthwise filter is not a matrix: each of its rows sees another channel.
            hidden_matrices=[weight for weight in hidden if weight.ndim > 1 and weight.shape[1] > 1],
        )
