"""PyTorch's private oneDNN operators. They are tried once; where they fail, the plain layers run."""

import functools

import torch
from torch import Tensor, nn

Geometry = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], int]  # padding, stride, dilation, groups


def linear(rows: Tensor, weight: Tensor) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, None, "none", [], "")
    return product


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


@functools.cache
def is_usable(dtype: torch.dtype) -> bool:
    """Whether the operators are there and right, on an x86 processor that need not emulate `dtype`."""
    instructions = {torch.float32: "avx2", torch.bfloat16: "avx512_bf16"}.get(dtype)
    if not (instructions and torch.cpu.get_capabilities().get(instructions)):
        return False
    ones = torch.ones(1, 2, 1, 1, dtype=dtype, device="cpu")
    try:
        convolved = PackedConvolution(ones, None, ((0, 0), (1, 1), (1, 1), 1)).forward(ones)
        return convolved.item() == linear(ones.flatten(1), ones.flatten(1)).item() == 2
    except (AttributeError, RuntimeError, TypeError):
        return False
