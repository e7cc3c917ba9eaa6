"""TRBA (Baek et al. 2019): thin-plate-spline rectifier, ResNet, BiLSTM and attention decoder."""

import torch
from torch import Tensor, nn

from strcr.charset import PAD
from strcr.config import Architecture
from strcr.model.ctc import ctc_per_character
from strcr.model.network import Decoding, Network, ParameterGroups, Reading
from strcr.model.trba import ink
from strcr.model.trba.backbone import Backbone
from strcr.model.trba.decoder import Decoder
from strcr.model.trba.rectifier import Rectifier, build_rectifier
from strcr.model.trba.sequence import BiLSTM

WITH_KEEP_SHAPE = {
    "width_step": 16,
    "least_width": 16,
    "stretch_slope": 0.9,
    "stretch_offset": 0.8,
    "line_band_deviations": 3.4,  # in place of band_deviations, which would cut commas and tails off a line
}


class TRBA(Network):
    CONSTANTS = Network.CONSTANTS | ink.CONSTANTS | WITH_KEEP_SHAPE

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        hidden, classes = architecture.hidden, len(self.charset)
        self.rectifier = build_rectifier(architecture, self.constants)
        self.backbone = Backbone(architecture)
        widths = [architecture.channels[-1]] + [hidden] * (architecture.lstm_layers - 1)
        self.sequence = nn.Sequential(*(BiLSTM(width, hidden) for width in widths))
        self.decoder = Decoder(hidden, classes, architecture.max_length + 1, architecture.monotonic_attention)
        self.memory_width = 2 * hidden + architecture.monotonic_attention
        self.ctc_head = nn.Linear(hidden, classes) if architecture.ctc_head else None
        self.ctc_loss = nn.CTCLoss(PAD, "sum", zero_infinity=True)  # too long a word counts 0

    def normalise(self, crops: Tensor) -> Tensor:
        if self.architecture.normalisation == "ink":
            return ink.light_on_dark(crops.float(), self.constants)
        return crops / 127.5 - 1

    def encode(self, crops: Tensor) -> Tensor:
        images = self.normalise(crops)
        columns: Tensor = self.sequence(self.backbone(self.rectifier(images) if self.rectifier else images))
        return columns

    def read(self, columns: Tensor, length: int | None = None, project: bool = False) -> Reading:
        return self.decoder.read(columns, length, project)

    def read_for_export(self, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return *self.decoder.read_in_loop(columns), columns

    def step(self, columns: Tensor, tokens: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        keys, embedded = self.decoder.begin(columns)[0], self.decoder.embedding(tokens)
        hidden = self.architecture.hidden
        state, cell, _, _ = self.decoder.step(columns, keys, embedded, memory[:, :hidden], memory[:, hidden:])
        return self.classify(state).log_softmax(1), torch.cat([state, cell], 1)

    def follow(self, columns: Tensor, tokens: Tensor, steps: Tensor) -> Decoding:
        return self.decoder.follow(columns, tokens, steps)

    def classify(self, states: Tensor, project: bool = False) -> Tensor:
        return self.decoder.classify(states, project)

    def supervised_loss(self, columns: Tensor, logits: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        terms = super().supervised_loss(columns, logits, tokens)
        if self.ctc_head:  # not the paper's: a CTC loss per character, which gets short runs started
            terms["ctc"] = ctc_per_character(self.ctc_loss, self.ctc_head(columns), tokens)
        return terms

    def parameter_groups(self) -> ParameterGroups:
        def weights(*modules: nn.Module | None) -> list[nn.Parameter]:
            return [weight for module in modules if module is not None for weight in module.parameters()]

        decoder = self.decoder
        hidden = weights(self.backbone, self.sequence, decoder.key, decoder.query, decoder.cell)
        return ParameterGroups(
            by_class=weights(decoder.embedding, decoder.classifier, self.ctc_head),
            hidden_matrices=[weight for weight in hidden if weight.ndim > 1],
            rectifier=weights(self.rectifier),
            projection=weights(decoder.projection),
        )

    def rectify(self, crops: Tensor) -> tuple[Tensor, Tensor] | None:
        if not self.rectifier:
            return None
        points = self.rectifier.control_points(self.normalise(crops)).float()
        return points.unflatten(1, (2, -1)), self.rectifier.warp(crops.float(), points)

    def initialise_kaiming(self) -> None:
        super().initialise_kaiming()
        if isinstance(self.rectifier, Rectifier):
            self.rectifier.reset_points()
        if self.decoder.advance:
            self.decoder.advance.reset()
