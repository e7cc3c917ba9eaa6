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
        if self.architecture.keep_shape:  # as in reading, where crops come padded
            padding = self.widths.padding(crops.shape[3])
            crops = nn.functional.pad(crops, (0, padding), value=self.widths.padding_grey)
        bgr = crops.flip(1) / 127.5 - 1
        columns: Tensor = self.sequence(self.backbone(bgr))
        return columns

    def parameter_groups(self) -> ParameterGroups:
        stages = [list(stage.parameters()) for stage in (self.backbone.stem, *self.backbone.stages)]
        return super().parameter_groups()._replace(stages=stages)
