"""3x3 convolution on a CPU with a third of the multiplications: Winograd's F(4x2, 3x3).

A tile of 4x2 outputs needs 6x4 pixels. Fixed sums turn those, and each filter, into 24 terms. Channels are
mixed once a term, where direct convolution mixes them 72 times a tile, and fixed sums of the 24 products
give the outputs. See Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
"""

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from strcr.fast import onednn

TILES_A_THREAD = 448
CHUNK_BYTES = 24 << 20  # from 32 MiB up, glibc maps fresh pages for every tensor


class Rule(NamedTuple):
    """Along one axis, outputs = to_outputs @ ((from_filter @ filter) * (from_pixels @ pixels))."""

    from_pixels: list[list[float]]
    from_filter: list[list[float]]
    to_outputs: list[list[float]]


# The points 0, ±3/4 and ±3/2 round less than the usual 0, ±1 and ±2. With SCALE taken out of the filter,
# every coefficient is exact in bf16.
SCALE = 1 / 243
DOWN = Rule(
    [
        [81 / 64, 0, -45 / 16, 0, 1, 0],
        [0, 27 / 16, 9 / 4, -3 / 4, -1, 0],
        [0, -27 / 16, 9 / 4, 3 / 4, -1, 0],
        [0, -27 / 32, -9 / 16, 3 / 2, 1, 0],
        [0, 27 / 32, -9 / 16, -3 / 2, 1, 0],
        [0, 81 / 64, 0, -45 / 16, 0, 1],
    ],
    [[192, 0, 0], [128, 96, 72], [128, -96, 72], [32, 48, 72], [32, -48, 72], [0, 0, 243]],
    [
        [1, 1, 1, 1, 1, 0],
        [0, 3 / 4, -3 / 4, 3 / 2, -3 / 2, 0],
        [0, 9 / 16, 9 / 16, 9 / 4, 9 / 4, 0],
        [0, 27 / 64, -27 / 64, 27 / 8, -27 / 8, 1],
    ],
)
ACROSS = Rule(
    [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, -1, 0, 1]],
    [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
    [[1, 1, 1, 0], [0, 1, -1, 1]],
)
TERMS = len(DOWN.from_filter) * len(ACROSS.from_filter)


class Tiling:
    """The fixed sums for a batch, as sparse matrices between its pixels and its terms.

    Terms are [TERMS, tiles, channels]; with `by_tile` they are [tiles, TERMS, channels].
    """

    def __init__(self, count: int, height: int, width: int, dtype: torch.dtype, by_tile: bool) -> None:
        self._shape, self._dtype, self._by_tile = (count, height, width), dtype, by_tile
        self._sums: dict[tuple[bool, bool], tuple[Tensor, Tensor, Tensor]] = {}

    def to_terms(self, features: Tensor, backward: bool = False) -> Tensor:
        """Inputs to terms or, `backward`, the gradient of the outputs to that of the products."""
        terms = self._add_up(features.permute(0, 2, 3, 1), of_outputs=backward, to_terms=True)
        return terms.view(*((-1, TERMS) if self._by_tile else (TERMS, -1)), features.shape[1])

    def to_pixels(self, terms: Tensor, backward: bool = False) -> Tensor:
        """Products to outputs or, `backward`, the gradient of the terms to that of the inputs."""
        pixels = self._add_up(terms, of_outputs=not backward, to_terms=False)
        return pixels.view(*self._shape, -1).permute(0, 3, 1, 2)

    def _add_up(self, rows: Tensor, of_outputs: bool, to_terms: bool) -> Tensor:
        if (of_outputs, to_terms) not in self._sums:
            term, pixel, factor = self._entries(of_outputs)
            source, target = (pixel, term) if to_terms else (term, pixel)
            order, sizes = target.argsort(stable=True), target.bincount()
            self._sums[of_outputs, to_terms] = source[order], sizes.cumsum(0) - sizes, factor[order]
        sources, starts, factors = self._sums[of_outputs, to_terms]
        # embedding_bag is PyTorch's fast sparse product: one pass, summed in fp32 and rounded once.
        table = rows.detach().contiguous().flatten(0, -2)
        return functional.embedding_bag(sources, table, starts, mode="sum", per_sample_weights=factors)

    def _entries(self, of_outputs: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Each entry's term, pixel and factor. One that lies outside the map has factor 0."""
        count, height, width = self._shape
        rules = [rule.to_outputs if of_outputs else rule.from_pixels for rule in (DOWN, ACROSS)]
        down, across = (torch.tensor(rule).T if of_outputs else torch.tensor(rule) for rule in rules)
        sums = torch.einsum("ay,bx->abyx", down, across).flatten(0, 1)
        term, dy, dx = sums.nonzero().T
        tops, lefts = (
            torch.arange(0, side, len(rule.to_outputs)) for side, rule in ((height, DOWN), (width, ACROSS))
        )
        crop, top, left = torch.cartesian_prod(torch.arange(count), tops, lefts).T[:, :, None]
        margin = 0 if of_outputs else 1
        y, x, tile = top + dy - margin, left + dx - margin, torch.arange(len(crop))[:, None]
        inside_y, inside_x = y.clamp(0, height - 1), x.clamp(0, width - 1)
        factor = sums[term, dy, dx] * ((y == inside_y) & (x == inside_x))
        place = tile * TERMS + term if self._by_tile else term * len(tile) + tile
        pixel = (crop * height + inside_y) * width + inside_x
        return place.flatten(), pixel.flatten(), factor.flatten().to(self._dtype)


_tiling = functools.lru_cache(16)(Tiling)


def tiling(features: Tensor, by_tile: bool = False) -> Tiling:
    count, _, height, width = features.shape
    return _tiling(count, height, width, features.dtype, by_tile)


def filter_terms(weight: Tensor, dtype: torch.dtype) -> Tensor:
    """[outputs, inputs, 3, 3] to [TERMS, outputs, inputs]."""
    taps = (weight * SCALE).to(dtype).permute(2, 3, 0, 1).reshape(9, -1)
    return (_filter_sums(dtype) @ taps).view(TERMS, *weight.shape[:2])


def apply_filters(features: Tensor, filters: Tensor) -> Tensor:
    """Conv2d with padding 1, given the weight's `filter_terms`. Without gradients."""
    outputs = []
    for chunk in _chunks(features, filters):
        tiles = tiling(chunk)
        outputs.append(tiles.to_pixels(_multiply(tiles.to_terms(chunk), filters.mT)))
    return _join(outputs)


def convolve(features: Tensor, weight: Tensor) -> Tensor:
    """Conv2d with padding 1, in the number format of `features`."""
    return _Convolve.apply(features, weight)  # type: ignore[no-any-return]


class _Convolve(torch.autograd.Function):
    """Keeps the inputs for the backward pass, not their terms, which are three times as large."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        filters = filter_terms(weight, features.dtype)
        context.save_for_backward(features, filters)
        return apply_filters(features, filters)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        features, filters = context.saved_tensors
        to_taps = _filter_sums(filters.dtype).T
        of_features, of_taps = [], torch.zeros(9, filters[0].numel(), dtype=torch.float32)
        for chunk, of_outputs in zip(_chunks(features, filters), _chunks(gradient, filters), strict=True):
            tiles = tiling(chunk)
            of_products = tiles.to_terms(of_outputs, backward=True)
            of_features.append(tiles.to_pixels(_multiply(of_products, filters), backward=True))
            of_taps += to_taps @ _multiply(of_products.mT, tiles.to_terms(chunk)).flatten(1)
        return _join(of_features), of_taps.mul_(SCALE).view(3, 3, *filters.shape[1:]).permute(2, 3, 0, 1)


@functools.cache
def _filter_sums(dtype: torch.dtype) -> Tensor:
    return torch.kron(*(torch.tensor(rule.from_filter, dtype=dtype) for rule in (DOWN, ACROSS)))


def _chunks(features: Tensor, filters: Tensor) -> tuple[Tensor, ...]:
    """Parts of the batch whose terms stay in the cache."""
    count, _, height, width = features.shape
    tile_bytes = TERMS * max(filters.shape[1:]) * filters.element_size()
    tiles = min(TILES_A_THREAD * torch.get_num_threads(), CHUNK_BYTES / tile_bytes)
    return features.chunk(math.ceil(count * math.ceil(height / 4) * math.ceil(width / 2) / tiles))


def _join(chunks: list[Tensor]) -> Tensor:
    # Detached, since autograd forbids changing in place a view that a Function returned.
    return chunks[0].detach() if len(chunks) == 1 else torch.cat(chunks)


def _multiply(left: Tensor, right: Tensor) -> Tensor:
    if left.dtype == torch.bfloat16:
        return left @ right
    # In fp32 `@` goes to MKL, which has half of oneDNN's speed on AMD's processors.
    return torch.stack([onednn.linear(a, b.T) for a, b in zip(left, right, strict=True)])
