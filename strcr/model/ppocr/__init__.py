"""PP-OCRv6 small (PaddlePaddle): LCNetV4, two attention blocks and CTC.

It has no BatchNorm: the published statistics are folded into the convolutions, so training cannot move them.
"""

from torch import Tensor, nn

from strcr.config import Architecture
from strcr.errors import StrcrError
from strcr.model.ctc_network import CTCNetwork
from strcr.model.network import ParameterGroups
from strcr.model.ppocr.backbone import CHANNELS, HEIGHT, Backbone
from strcr.model.ppocr.sequence import WIDTH, SequenceEncoder


class PPOCR(CTCNetwork):
    """Gives one column for 8 pixels of width. Crops are padded on the right with grey."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        if (height := architecture.image_size[0]) != HEIGHT:
            raise StrcrError(f"The network ppocr needs an image_size that is {HEIGHT} high, not {height}.")
        self.backbone = Backbone()
        self.sequence = SequenceEncoder(CHANNELS)
        self.classifier = nn.Linear(WIDTH, len(self.charset))

    def encode(self, crops: Tensor) -> Tensor:
        bgr = self.padded(crops).flip(1) / 127.5 - 1
        columns: Tensor = self.sequence(self.backbone(bgr))
        return columns

    def parameter_groups(self) -> ParameterGroups:
        hidden = [*self.backbone.parameters(), *self.sequence.parameters()]
        return ParameterGroups(
            by_class=list(self.classifier.parameters()),
            stages=[list(stage.parameters()) for stage in (self.backbone.stem, *self.backbone.stages)],
            # A depthwise filter is not a matrix: each of its rows sees another channel.
            hidden_matrices=[weight for weight in hidden if weight.ndim > 1 and weight.shape[1] > 1],
        )
