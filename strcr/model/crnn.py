"""CRNN (Shi et al. 2015): convolutions, a BiLSTM and CTC. Its encoder is TRBA's, without the rectifier."""

from torch import Tensor, nn

from strcr.config import Architecture
from strcr.model.ctc_network import CTCNetwork
from strcr.model.network import ParameterGroups
from strcr.model.trba import TRBA, ink
from strcr.model.trba.backbone import Backbone
from strcr.model.trba.sequence import BiLSTM


class CRNN(CTCNetwork):
    CONSTANTS = TRBA.CONSTANTS  # so that both are given the same pixels

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        hidden = architecture.hidden
        self.backbone = Backbone(architecture)
        widths = [architecture.channels[-1]] + [hidden] * (architecture.lstm_layers - 1)
        self.sequence = nn.Sequential(*(BiLSTM(width, hidden) for width in widths))
        self.classifier = nn.Linear(hidden, len(self.charset))

    def encode(self, crops: Tensor) -> Tensor:
        by_ink = self.architecture.normalisation == "ink"
        images = ink.light_on_dark(crops.float(), self.constants) if by_ink else crops / 127.5 - 1
        columns: Tensor = self.sequence(self.backbone(images))
        return columns

    def parameter_groups(self) -> ParameterGroups:
        layers = (list(layer.parameters()) for layer in self.backbone.layers)
        return super().parameter_groups()._replace(stages=[weights for weights in layers if weights])
