"""Convolutions on a CPU: Winograd's algorithm for wide layers and, for reading, weights kept packed."""

import torch
from torch import Tensor, nn

from strcr.fast import onednn, winograd
from strcr.fast.onednn import PackedConvolution
from strcr.hardware import Hardware
from strcr.model.layers import ConvNorm

# With less, the sums on pixels or on filters take back what Winograd's algorithm saves.
WINOGRAD_PIXELS = 1600  # in the whole batch
WINOGRAD_CHANNELS = {torch.bfloat16: 128, torch.float32: 256}
# Inputs x outputs x pixels of one crop. Below it, Winograd's extra calls would slow a lone crop down.
WINOGRAD_WORK = 6_000_000


def suits_winograd(layer: nn.Conv2d, dtype: torch.dtype) -> bool:
    return (
        onednn.is_usable(dtype)
        and min(layer.in_channels, layer.out_channels) >= WINOGRAD_CHANNELS[dtype]
        and (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
        and (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
        # AMX multiplies several times as fast, and leaves little for the sums to win back.
        and not (dtype == torch.bfloat16 and torch.cpu.get_capabilities().get("amx_tile"))
    )


class AdaptiveConv2d(nn.Conv2d):
    """Conv2d, computed by Winograd's algorithm where that is faster."""

    def forward(self, features: Tensor) -> Tensor:
        # Fake tensors, on which models are traced, are of a subclass.
        if features.is_cpu and type(features) is Tensor and self.bias is None:
            dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else features.dtype
            if features.numel() >= WINOGRAD_PIXELS * self.in_channels and suits_winograd(self, dtype):
                return winograd.convolve(features.to(dtype), self.weight)
        return super().forward(features)


def fold_batch_norm(unit: ConvNorm, hardware: Hardware) -> None:
    """Merge the BatchNorm into the convolution, for reading. A unit of other layers is left as it is."""
    convolution, norm, *rest = unit
    if not (isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)):
        return
    merged, dtype = nn.utils.fuse_conv_bn_eval(convolution, norm), hardware.dtype
    weight, bias, relu = merged.weight, merged.bias, bool(rest) and type(rest[0]) is nn.ReLU
    assert bias is not None and not isinstance(merged.padding, str)
    if hardware.device.type != "cpu" or not onednn.is_usable(dtype):
        unit[0], relu = merged.to(dtype), False
    elif suits_winograd(merged, dtype):
        unit[0] = FrozenWinograd(weight, bias, dtype, relu)
    else:
        geometry = (merged.padding, merged.stride, merged.dilation, merged.groups)
        unit[0] = PackedConvolution(weight.to(dtype), bias.to(dtype), geometry, relu)
    del unit[1 : 2 + relu]


class FrozenWinograd(nn.Module):
    """Sums the same way at every batch size, so a crop's features do not depend on its company."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype, relu: bool) -> None:
        super().__init__()
        self._direct = PackedConvolution(weight.to(dtype), bias.to(dtype), ((1, 1), (1, 1), (1, 1), 1), relu)
        self._filters = winograd.filter_terms(weight, dtype)
        self._bias, self._relu = bias.to(dtype)[:, None, None], relu
        # A matrix product would spend longer on packing the filters than on multiplying one crop by them.
        grouped = self._filters.flatten(0, 1)[:, :, None, None]
        self._multiply_one = PackedConvolution(grouped, None, ((0, 0), (1, 1), (1, 1), winograd.TERMS))

    def forward(self, features: Tensor) -> Tensor:
        if features.shape[1:].numel() * len(self._bias) < WINOGRAD_WORK:
            return self._direct.forward(features)
        features = features.to(self._filters.dtype)
        alone = len(features) == 1
        convolved = self._one(features) if alone else winograd.apply_filters(features, self._filters)
        convolved += self._bias
        return convolved.relu_() if self._relu else convolved

    def _one(self, features: Tensor) -> Tensor:
        tiles = winograd.tiling(features, by_tile=True)
        terms = tiles.to_terms(features)
        products = self._multiply_one(terms.view(1, 1, len(terms), -1).permute(0, 3, 1, 2))
        return tiles.to_pixels(products.permute(0, 2, 3, 1).view(len(terms), winograd.TERMS, -1))
