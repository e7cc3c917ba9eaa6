"""A vision transformer (Dosovitskiy et al. 2021) in the place of TRBA's rectifier, ResNet and BiLSTM.

It keeps the attention decoder, so every part of the method applies to it.
"""

import copy
import math

import torch
from torch import Tensor, nn

from strcr.config import Architecture
from strcr.model.layers import ConvNorm
from strcr.model.trba import TRBA

HEAD_WIDTH = 32


class Transformer(nn.Module):
    """As wide as the ResNet's last stage, and two blocks deeper than it, which gives about its size."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        # Here, since importing torchvision takes a second.
        from torchvision.models.vision_transformer import EncoderBlock

        stem, width = architecture.stem[-1], architecture.channels[-1]
        heads = math.gcd(width, max(width // HEAD_WIDTH, 1))
        # A patch is a column 4 pixels wide, embedded by convolutions (Xiao et al. 2021) that see a whole
        # letter. With smaller ones, a short run ends before attention has learnt to put a letter together.
        self.patches = nn.Sequential(
            ConvNorm(3, stem, stride=2),
            ConvNorm(stem, 2 * stem, stride=2),
            ConvNorm(2 * stem, 2 * stem, stride=(2, 1)),
            nn.Conv2d(2 * stem, width, (4, 3), (4, 1), (0, 1), bias=False),
            nn.BatchNorm2d(width),
        )
        depth = sum(architecture.blocks) + 2
        blocks = (EncoderBlock(heads, width, 4 * width, dropout=0, attention_dropout=0) for _ in range(depth))
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width))

    def forward(self, images: Tensor) -> Tensor:
        """[N, 3, height, width] to [N, width / 4, channels]."""
        patches = self.patches(images).mean(2).mT
        _, count, width = patches.shape
        # Waves, and not learnt vectors, tell the places apart, so that a crop may have any width.
        features, places = (torch.arange(size, device=images.device) for size in (width, count))
        waves = (places[:, None] * 1000 ** (-(features // 2 * 2) / width) + features % 2 * math.pi / 2).sin()
        columns: Tensor = self.blocks(patches + waves)
        return columns


class ViT(TRBA):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.rectifier = None
        self.backbone = Transformer(architecture)  # type: ignore[assignment]
        self.sequence = nn.Sequential(nn.Linear(architecture.channels[-1], architecture.hidden))

    def encode(self, crops: Tensor) -> Tensor:
        columns: Tensor = self.sequence(self.backbone(self.normalise(crops)))
        return columns

    def initialise_kaiming(self) -> None:
        """The transformer keeps its own weights: Kaiming's are scaled for a ReLU, not for a softmax."""
        own = copy.deepcopy(self.backbone.state_dict())
        super().initialise_kaiming()
        self.backbone.load_state_dict(own)
