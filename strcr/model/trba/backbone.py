"""The ResNet, which turns a crop into columns of features: 26 at the paper's size."""

from collections.abc import Iterator

from torch import Tensor, nn

from strcr.config import Architecture
from strcr.model.layers import ConvNorm, Pair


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
        stages = _strided_stages if architecture.downsampling == "stride" else _pooled_stages
        self.layers = nn.Sequential(*layers, *stages(architecture))

    def forward(self, images: Tensor) -> Tensor:
        """[N, 3, height, width] to [N, about width / 4, channels]."""
        features: Tensor = self.layers(images)
        return features.permute(0, 2, 3, 1).mean(1)


def _pooled_stages(architecture: Architecture) -> Iterator[nn.Module]:
    """The paper's."""
    pools = [
        nn.MaxPool2d(2) if architecture.stem_stride == 1 else nn.Identity(),
        nn.MaxPool2d(2),
        nn.MaxPool2d(2, (2, 1), (0, 1)),
        nn.Identity(),
    ]
    width = architecture.stem[-1]
    stages = zip(pools, architecture.channels, architecture.blocks, strict=True)
    for stage, (pool, channels, blocks) in enumerate(stages, 1):
        yield pool
        for _ in range(blocks):
            yield Block(width, channels)
            width = channels
        if stage < 4:
            yield ConvNorm(width, channels)
        else:
            yield ConvNorm(width, channels, 2, (2, 1), (0, 1))
            yield ConvNorm(channels, channels, 2, 1, 0)
        width = channels


def _strided_stages(architecture: Architecture) -> Iterator[nn.Module]:
    """Each stage halves the height before its blocks, so most weights meet few pixels."""
    entries: list[tuple[Pair, Pair, Pair]] = [
        (3, 2, 1),
        (3, (2, 1), 1),
        (3, (2, 1), 1),
        ((2, 3), (2, 1), (0, 1)),
    ]
    width = architecture.stem[-1]
    for entry, channels, blocks in zip(entries, architecture.channels, architecture.blocks, strict=True):
        yield ConvNorm(width, channels, *entry)
        yield from (Block(channels, channels) for _ in range(blocks))
        width = channels
