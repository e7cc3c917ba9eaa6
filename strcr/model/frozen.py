"""Convolutions for reading on a CPU, with weights kept in the form that the kernels take."""

import functools

import torch
from torch import Tensor, nn

from strcr.model import winograd

Geometry = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], int]  # padding, stride, dilation, groups

# Inputs x outputs x pixels of one crop. Below it, Winograd's extra calls would slow a lone crop down.
WINOGRAD_WORK = 6_000_000


class PackedConvolution(nn.Module):
    """Keeps weights in oneDNN's own layout. Conv2d rearranges them at each call, slow for one crop."""

    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry, relu: bool = False) -> None:
        super().__init__()
        self._bias, self._geometry, self._then = bias, geometry, "relu" if relu else "none"
        self._dtype = weight.dtype

        # The layout depends on the shape and the threads, and changing one into another is very slow.
        @functools.lru_cache(4)
        def packed(shape: torch.Size, _threads: int) -> Tensor:
            return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, shape)  # type: ignore[no-any-return]

        self._packed = packed

    def forward(self, features: Tensor) -> Tensor:
        weight = self._packed(features.shape, torch.get_num_threads())
        convolved: Tensor = torch.ops.mkldnn._convolution_pointwise(
            features.to(self._dtype), weight, self._bias, *self._geometry, self._then, [], ""
        )
        return convolved


class WinogradConvolution(nn.Module):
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
        terms = tiles.spread(features)
        products = self._multiply_one(terms.view(1, 1, len(terms), -1).permute(0, 3, 1, 2))
        return tiles.gather(products.permute(0, 2, 3, 1).view(len(terms), winograd.TERMS, -1))
