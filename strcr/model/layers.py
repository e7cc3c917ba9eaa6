"""The convolution unit that the rectifier and the ResNet share."""

from torch import nn

Pair = int | tuple[int, int]


class ConvNorm(nn.Sequential):
    """Convolution, BatchNorm and, unless `relu` is off, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        stride: Pair = 1,
        padding: Pair = 1,
        relu: bool = True,
    ) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)
        )
        if relu:
            self.append(nn.ReLU(inplace=True))

    def fold(self) -> None:
        """Merge the BatchNorm into the convolution. For reading only."""
        convolution, norm = self[0], self[1]
        assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self[0], self[1] = nn.utils.fuse_conv_bn_eval(convolution, norm), nn.Identity()
