"""LCNetV4: depthwise convolutions mix neighbouring pixels, and 1 x 1 convolutions mix channels."""

from torch import Tensor, cat, nn

HEIGHT = 48  # of a crop, which the strides and the last pooling bring down to one row
CHANNELS = 384


class Backbone(nn.Module):
    """[N, 3, 48, width] to [N, 384, 1, width / 8]."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Stem(48, 96)
        self.stages = nn.Sequential(
            nn.Sequential(Block(96, excite=True), Block(96), Block(96)),
            nn.Sequential(Block(96, reduce=True), *(Block(192, excite=i % 2 == 0) for i in range(6))),
            nn.Sequential(Block(192, reduce=True), Block(CHANNELS, excite=True), Block(CHANNELS)),
        )
        self.pool = nn.AvgPool2d((3, 2))

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.pool(self.stages(self.stem(images)))
        return features


class Stem(nn.Module):
    """Halves both sides twice. In between, a pooled and a convolved copy are joined."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        pad = nn.ZeroPad2d((0, 1, 0, 1))  # so that a 2 x 2 window keeps the size
        self.first = _conv_relu(3, channels, 3, stride=2, padding=1)
        self.pooled = nn.Sequential(pad, nn.MaxPool2d(2, stride=1))
        self.convolved = nn.Sequential(
            pad, _conv_relu(channels, channels // 2, 2), pad, _conv_relu(channels // 2, channels, 2)
        )
        self.join = nn.Sequential(
            _conv_relu(2 * channels, channels, 3, stride=2, padding=1), _conv_relu(channels, outputs, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        features = self.first(images)
        joined: Tensor = self.join(cat([self.pooled(features), self.convolved(features)], 1))
        return joined


class Block(nn.Module):
    """With `reduce`, it halves the height, doubles the channels and has no shortcut."""

    def __init__(self, channels: int, excite: bool = False, reduce: bool = False) -> None:
        super().__init__()
        self.has_shortcut = not reduce
        self.depthwise = nn.Conv2d(channels, channels, 3, (2 if reduce else 1, 1), 1, groups=channels)
        self.excite = SqueezeExcite(channels) if excite else nn.Identity()
        self.pointwise = nn.Sequential(
            nn.Conv2d(channels, 2 * channels, 1),
            nn.GELU(),
            nn.Conv2d(2 * channels, 2 * channels if reduce else channels, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = self.excite(self.depthwise(features))
        mixed: Tensor = self.pointwise(features)
        return features + mixed if self.has_shortcut else mixed


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate that sees the mean of the whole crop, padding included."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            _conv_relu(channels, channels // 4, 1), nn.Conv2d(channels // 4, channels, 1), nn.Hardsigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        gate: Tensor = self.gate(features.mean((2, 3), keepdim=True))
        return features * gate


def _conv_relu(inputs: int, outputs: int, size: int, stride: int = 1, padding: int = 0) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, padding), nn.ReLU(inplace=True))
