"""The rectifier: finds control points along the text and straightens it with a thin-plate spline."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from strcr.config import Architecture, Size
from strcr.errors import StrcrError
from strcr.model.layers import ConvNorm
from strcr.model.trba.ink import band_edges

POINTS_PER_ROW = 10


def two_rows(top: tuple[float, float], bottom: tuple[float, float]) -> Tensor:
    """[20, 2] points, x from -1 to 1 in both rows and y between each row's two values."""
    spans = [(-1.0, 1.0), top, bottom]
    x, *rows = (torch.linspace(*span, POINTS_PER_ROW, dtype=torch.float64, device="cpu") for span in spans)
    return torch.cat([torch.stack([x, y], 1) for y in rows])


def spline_matrix(size: Size) -> Tensor:
    """[height * width, 20]: times the control points, it gives where each output pixel samples."""
    anchors = two_rows((-1, -1), (1, 1))

    def basis(points: Tensor) -> Tensor:
        distance = (points[:, None] - anchors).norm(dim=2)
        return torch.cat([torch.xlogy(distance**2, distance), torch.ones_like(points[:, :1]), points], 1)

    at_anchors = basis(anchors)
    side_conditions = functional.pad(at_anchors[:, -3:].T, (0, 3))
    y, x = ((torch.arange(side, device="cpu").double() * 2 + 1) / side - 1 for side in size)
    pixel_centres = torch.cartesian_prod(y, x).flip(1)
    solution = torch.linalg.inv(torch.cat([at_anchors, side_conditions]))
    return (basis(pixel_centres) @ solution[:, : len(anchors)]).float()  # type: ignore[no-any-return]


class Rectifier(nn.Module):
    spline: Tensor
    anchors: Tensor

    def __init__(self, architecture: Architecture, constants: Mapping[str, float]) -> None:
        super().__init__()
        width, self.constants = architecture.rectifier_width, constants
        self.start, self.size = architecture.rectifier_start, architecture.image_size
        self.features = _features(width, architecture.rectifier_stride) if width else None
        self.points = nn.Linear(4 * width, 4 * POINTS_PER_ROW) if width else None
        self.register_buffer("spline", spline_matrix(self.size), persistent=False)
        self.register_buffer("anchors", two_rows((-1, -1), (1, 1)).float(), persistent=False)
        self.reset_points()

    @torch.no_grad()
    def reset_points(self) -> None:
        """With `ink`, the network learns offsets, which start at nothing."""
        if self.points:
            self.points.weight.zero_()
            start = (
                two_rows((0, -1), (1, 0)) if self.start == "paper" else self.anchors * (self.start != "ink")
            )
            self.points.bias.copy_(start.flatten())

    def around_ink(self, images: Tensor) -> Tensor:
        """[N, 20, 2]: control points on the edges of the band that the ink fills."""
        x, side = self.anchors.split(1, 1)
        y = band_edges(images, x, side, self.constants)
        return torch.cat([x.expand_as(y), y], 2)

    def control_points(self, images: Tensor) -> Tensor:
        """[N, 20, 2] as (x, y) from -1 to 1: the top row, then the bottom row.

        In float64. In bf16 the grid is off by whole pixels, and in fp32 its last bit depends on the batch.
        """
        parts = [self.around_ink(images).double()] if self.start == "ink" else []
        if self.features and self.points:
            weights = self.points.weight.double(), self.points.bias.double()
            parts.append(functional.linear(self.features(images).double(), *weights).unflatten(1, (-1, 2)))
        return torch.stack(parts).sum(0)

    def forward(self, images: Tensor) -> Tensor:
        return self.warp(images, self.control_points(images))

    def warp(self, images: Tensor, points: Tensor) -> Tensor:
        # A NaN in the grid would crash the backward pass before a diverged run could report itself.
        points = points.nan_to_num().clamp(-1e4, 1e4)
        grid = (points.double().mT @ self.spline.T.double()).float().mT.unflatten(1, self.size)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=True)


class BandRectifier(nn.Module):
    """For crops of any width: each column is stretched so that the band of ink fills it."""

    def __init__(self, constants: Mapping[str, float]) -> None:
        super().__init__()
        self.constants = constants

    def control_points(self, images: Tensor, count: int = POINTS_PER_ROW) -> Tensor:
        along = torch.arange(count, device=images.device) * 2 / (count - 1) - 1
        x = torch.cat([along, along])[:, None]
        side = torch.cat([-torch.ones_like(along), torch.ones_like(along)])[:, None]
        wider = {**self.constants, "band_deviations": self.constants["line_band_deviations"]}
        y = band_edges(images, x, side, wider)
        return torch.cat([x.expand_as(y), y], 2)

    def forward(self, images: Tensor) -> Tensor:
        return self._between(images, self.control_points(images, images.shape[3]))

    def warp(self, images: Tensor, points: Tensor) -> Tensor:
        rows = points.unflatten(1, (2, -1)).flatten(0, 1).mT
        by_column = functional.interpolate(rows, images.shape[3], mode="linear", align_corners=True)
        return self._between(images, by_column.mT.reshape(len(images), -1, 2))

    def _between(self, images: Tensor, points: Tensor) -> Tensor:
        """With a point above and one below each column."""
        height, width = images.shape[2:]
        top, bottom = points[:, None, :width], points[:, None, width:]
        down = ((torch.arange(height, device=images.device) + 0.5) / height)[:, None, None]
        grid = top + (bottom - top) * down
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=True)


def build_rectifier(
    architecture: Architecture, constants: Mapping[str, float]
) -> Rectifier | BandRectifier | None:
    if not (architecture.rectifier_width or architecture.rectifier_start == "ink"):
        return None
    if not architecture.keep_shape:
        return Rectifier(architecture, constants)
    if architecture.rectifier_width:
        raise StrcrError(
            "A learnt rectifier takes crops of one size. Set rectifier_width=0, or keep_shape=false."
        )
    return BandRectifier(constants)


def _features(width: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.AvgPool2d(stride) if stride > 1 else nn.Identity(),
        ConvNorm(3, width),
        nn.MaxPool2d(2),
        ConvNorm(width, 2 * width),
        nn.MaxPool2d(2),
        ConvNorm(2 * width, 4 * width),
        nn.MaxPool2d(2),
        ConvNorm(4 * width, 8 * width),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8 * width, 4 * width),
        nn.ReLU(inplace=True),
    )
