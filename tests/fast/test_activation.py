"""An accelerated ppocr computes what the plain one does."""

import copy

import torch
from torch.testing import assert_close

from strcr.config import Architecture
from strcr.fast import accelerate
from strcr.fast.activation import ChannelsLastGELU
from strcr.hardware import Hardware
from strcr.model.kinds import new_network


def test_ppocr_keeps_its_columns_and_gradients():
    plain = new_network(Architecture(network="ppocr", image_size=(48, 64)))
    fast = accelerate(copy.deepcopy(plain), Hardware.choose("cpu", "fp32"))
    assert any(isinstance(module, ChannelsLastGELU) for module in fast.modules())
    crops = 255 * torch.rand(2, 3, 48, 64, generator=torch.Generator().manual_seed(0))

    def outcome(network):
        columns = network.encode(crops)
        return columns, torch.autograd.grad(columns.square().mean(), [*network.backbone.parameters()])

    assert_close(outcome(fast), outcome(plain))
