"""CRNN (Shi et al. 2015): convolutions, a BiLSTM and CTC. Its encoder is TRBA's, without the rectifier."""

from torch import Tensor, nn

from strcr.config import Architecture
from strcr.model.ctc_network import CTCNetwork
from strcr.model.network import ParameterGroups
from strcr.model.trba import ink
from strcr.model.trba.backbone import Backbone
from strcr.model.trba.sequence import BiLSTM


class CRNN(CTCNetwork):
    CONSTANTS = CTCNetwork.CONSTANTS | ink.CONSTANTS

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        hidden = architecture.hidden
        self.backbone = Backbone(architecture)
        widths = [architecture.channels[-1]] + [hidden] * (architecture.lstm_layers - 1)
        self.sequence = nn.Sequential(*(BiLSTM(width, hidden) for width in widths))
        self.classifier = nn.Linear(hidden, len(self.charset))

    def encode(self, crops: Tensor) -> Tensor:
        crops, by_ink = self.padded(crops), self.architecture.normalisation == "ink"
        images = ink.light_on_dark(crops.float(), self.constants) if by_ink else crops / 127.5 - 1
        columns: Tensor = self.sequence(self.backbone(images))
        return columns

    def parameter_groups(self) -> ParameterGroups:
        hidden = [*self.backbone.parameters(), *self.sequence.parameters()]
        layers = (list(layer.parameters()) for layer in self.backbone.layers)
        return ParameterGroups(
            by_class=list(self.classifier.parameters()),
            hidden_matrices=[weight for weight in hidden if weight.ndim > 1],
            stages=[weights for weights in layers if weights],
        )
