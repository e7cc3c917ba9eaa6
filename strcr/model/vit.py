"""A vision transformer (Dosovitskiy et al. 2021) in the place of TRBA's rectifier, ResNet and BiLSTM.

It keeps the attention decoder, so every part of the method applies to it.
"""

import math

import torch
from torch import Tensor, nn

from strcr.config import Architecture
from strcr.model.layers import ConvNorm
from strcr.model.trba import TRBA

PATCH_HEIGHT, HEAD_WIDTH = 8, 32  # a patch is 4 pixels wide


class Transformer(nn.Module):
    """As wide as the ResNet's last stage, with a block for each stage and residual block: about its size."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        # Here, since importing torchvision takes a second.
        from torchvision.models.vision_transformer import EncoderBlock

        stem, width = architecture.stem[-1], architecture.channels[-1]
        heads = math.gcd(width, max(width // HEAD_WIDTH, 1))
        # Convolutions get a short run started sooner than linear patches do (Xiao et al. 2021).
        self.patches = nn.Sequential(
            ConvNorm(3, stem, stride=2),
            ConvNorm(stem, 2 * stem, stride=2),
            nn.Conv2d(2 * stem, width, (2, 1), (2, 1)),
        )
        self.rows = nn.Embedding(math.ceil(architecture.image_size[0] / PATCH_HEIGHT), width)
        nn.init.normal_(self.rows.weight, std=0.02)
        depth = len(architecture.blocks) + sum(architecture.blocks)
        blocks = (EncoderBlock(heads, width, 4 * width, dropout=0, attention_dropout=0) for _ in range(depth))
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width))

    def forward(self, images: Tensor) -> Tensor:
        """[N, 3, height, width] to [N, width / 4, channels]."""
        patches = self.patches(images).permute(0, 2, 3, 1)
        _, rows, columns, width = patches.shape
        # Waves, and not learnt vectors, tell the columns apart, so that a crop may have any width.
        features, places = (torch.arange(count, device=images.device) for count in (width, columns))
        waves = (places[:, None] * 1000 ** (-(features // 2 * 2) / width) + features % 2 * math.pi / 2).sin()
        mixed: Tensor = self.blocks((patches + self.rows.weight[:rows, None] + waves).flatten(1, 2))
        return mixed.view(-1, rows, columns, width).mean(1)


class ViT(TRBA):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.rectifier = None
        self.backbone = Transformer(architecture)  # type: ignore[assignment]
        self.sequence = nn.Sequential(nn.Linear(architecture.channels[-1], architecture.hidden))

    def encode(self, crops: Tensor) -> Tensor:
        columns: Tensor = self.sequence(self.backbone(self.normalise(crops)))
        return columns
