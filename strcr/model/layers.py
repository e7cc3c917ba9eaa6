"""The convolution unit that the rectifier and the ResNet share."""

import torch
from torch import Tensor, nn

from strcr.hardware import Hardware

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

    def freeze(self, hardware: Hardware) -> None:
        """Merge the BatchNorm into the convolution. For reading only."""
        convolution, norm = self[0], self[1]
        assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self[0] = merged = nn.utils.fuse_conv_bn_eval(convolution, norm).to(hardware.dtype)
        del self[1]
        if hardware.is_bf16_cpu:
            self[0] = PackedConvolution(merged, relu=len(self) > 1)
            del self[1:]


class PackedConvolution(nn.Module):
    """Keeps weights in oneDNN's own layout. Conv2d rearranges them at each call, slow for one crop."""

    def __init__(self, convolution: nn.Conv2d, relu: bool) -> None:
        super().__init__()
        self._geometry = (convolution.padding, convolution.stride, convolution.dilation, convolution.groups)
        self._weight = torch.ops.mkldnn._reorder_convolution_weight(convolution.weight, *self._geometry)
        self._bias, self._then = convolution.bias, "relu" if relu else "none"

    def forward(self, features: Tensor) -> Tensor:
        convolved: Tensor = torch.ops.mkldnn._convolution_pointwise(
            features.bfloat16(), self._weight, self._bias, *self._geometry, self._then, [], ""
        )
        return convolved
