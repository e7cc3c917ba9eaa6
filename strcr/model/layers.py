"""Layers that networks share."""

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
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs))
        if relu:
            self.append(nn.ReLU(inplace=True))
