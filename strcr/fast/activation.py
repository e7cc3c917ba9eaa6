"""GELU on feature maps that are stored channels last."""

from torch import Tensor, nn


class ChannelsLastGELU(nn.GELU):
    """On a CPU, PyTorch takes oneDNN's faster GELU only for a contiguous tensor, which this view is."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.movedim(1, -1)).movedim(-1, 1)
