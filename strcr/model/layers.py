"""The convolution unit that the rectifier and the ResNet share."""

import functools

import torch
from torch import Tensor, nn

from strcr.hardware import Hardware
from strcr.model import winograd
from strcr.model.frozen import PackedConvolution, WinogradConvolution

Pair = int | tuple[int, int]

# With less, the sums on pixels or on filters take back what Winograd's algorithm saves.
WINOGRAD_PIXELS = 1600  # in the whole batch
WINOGRAD_CHANNELS = {torch.bfloat16: 128, torch.float32: 256}


class Convolution(nn.Conv2d):
    """Conv2d, computed by Winograd's algorithm where that is faster."""

    def suits_winograd(self, dtype: torch.dtype) -> bool:
        return (
            _has_kernels(dtype)
            and min(self.in_channels, self.out_channels) >= WINOGRAD_CHANNELS[dtype]
            and (self.kernel_size, self.stride, self.padding) == ((3, 3), (1, 1), (1, 1))
            # AMX multiplies several times as fast, and leaves little for the sums to win back.
            and not (dtype == torch.bfloat16 and torch.cpu._is_amx_tile_supported())
        )

    def forward(self, features: Tensor) -> Tensor:
        # Fake tensors, on which models are traced, are of a subclass.
        if features.is_cpu and type(features) is Tensor and self.bias is None:
            dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else features.dtype
            if features.numel() >= WINOGRAD_PIXELS * self.in_channels and self.suits_winograd(dtype):
                return winograd.convolve(features.to(dtype), self.weight)
        return super().forward(features)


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
            Convolution(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)
        )
        if relu:
            self.append(nn.ReLU(inplace=True))

    def freeze(self, hardware: Hardware) -> None:
        """Merge the BatchNorm into the convolution. For reading only."""
        convolution, norm, relu = self[0], self[1], len(self) > 2
        assert isinstance(convolution, Convolution) and isinstance(norm, nn.BatchNorm2d)
        merged, dtype = nn.utils.fuse_conv_bn_eval(convolution, norm), hardware.dtype
        weight, bias = merged.weight, merged.bias
        assert bias is not None and not isinstance(merged.padding, str)
        if hardware.device.type != "cpu" or not _has_kernels(dtype):
            self[0] = merged.to(dtype)
            del self[1]
            return
        if merged.suits_winograd(dtype):
            self[0] = WinogradConvolution(weight, bias, dtype, relu)
        else:
            geometry = (merged.padding, merged.stride, merged.dilation, merged.groups)
            self[0] = PackedConvolution(weight.to(dtype), bias.to(dtype), geometry, relu)
        del self[1:]


@functools.cache
def _has_kernels(dtype: torch.dtype) -> bool:
    """Whether this is an x86 processor on which oneDNN computes in `dtype` without emulating it."""
    is_native = dtype == torch.float32 or (dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())
    return is_native and torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported()
