"""The ResNet, which turns a crop into columns of features: 26 at the paper's size."""

from torch import Tensor, nn

from strcr.config import Architecture
from strcr.model.layers import ConvNorm


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(ConvNorm(inputs, outputs), ConvNorm(outputs, outputs, relu=False))
        self.shortcut = nn.Identity() if inputs == outputs else ConvNorm(inputs, outputs, 1, 1, 0, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        residual: Tensor = self.body(features)
        return residual.add_(self.shortcut(features)).relu_()


class Backbone(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        width = 3
        for channels in architecture.stem:
            layers.append(ConvNorm(width, channels, stride=1 if layers else architecture.stem_stride))
            width = channels
        pools = [
            nn.MaxPool2d(2) if architecture.stem_stride == 1 else nn.Identity(),
            nn.MaxPool2d(2),
            nn.MaxPool2d(2, (2, 1), (0, 1)),
            nn.Identity(),
        ]
        stages = zip(pools, architecture.channels, architecture.blocks, strict=True)
        for stage, (pool, channels, blocks) in enumerate(stages, 1):
            layers.append(pool)
            for _ in range(blocks):
                layers.append(Block(width, channels))
                width = channels
            if stage < 4:
                layers.append(ConvNorm(width, channels))
            else:
                layers += [
                    ConvNorm(width, channels, 2, (2, 1), (0, 1)),
                    ConvNorm(channels, channels, 2, 1, 0),
                ]
            width = channels
        self.layers = nn.Sequential(*layers)

    def forward(self, images: Tensor) -> Tensor:
        """[N, 3, height, width] to [N, width // 4 + 1, channels]."""
        features: Tensor = self.layers(images)
        return features.permute(0, 2, 3, 1).mean(1)
