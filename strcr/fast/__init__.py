"""Speed, applied to a plain network from outside. Up to rounding, the network computes what it did.

Layers are swapped for subclasses of themselves, so weights keep their names and a model saves as before.
"""

import functools
from typing import TypeVar

import torch
from torch import Tensor, nn

from strcr.fast.activation import ChannelsLastGELU
from strcr.fast.convolution import AdaptiveConv2d, fold_batch_norm
from strcr.fast.ctc import DeviceCTCLoss
from strcr.fast.decoder import PackedDecoder, matches_plain_decoder
from strcr.fast.sequence import ContiguousLinear, SteadyBiLSTM
from strcr.hardware import Hardware
from strcr.model.layers import ConvNorm
from strcr.model.network import Network
from strcr.model.trba.decoder import Decoder
from strcr.model.trba.sequence import BiLSTM

AnyNetwork = TypeVar("AnyNetwork", bound=Network)


def accelerate(network: AnyNetwork, hardware: Hardware) -> AnyNetwork:
    """In place: move the network to the device, and make it fast to train."""
    faster: dict[type[nn.Module], type[nn.Module]] = {nn.Conv2d: AdaptiveConv2d, BiLSTM: SteadyBiLSTM}
    if hardware.device.type == "cpu":
        faster[nn.GELU] = ChannelsLastGELU
    if hardware.fixed_shapes:
        faster[nn.CTCLoss] = DeviceCTCLoss
    elif matches_plain_decoder():
        faster[Decoder] = PackedDecoder
    for module in network.modules():
        if isinstance(module, BiLSTM):
            module.linear.__class__ = ContiguousLinear
        module.__class__ = faster.get(type(module), type(module))
    # A partial, not a closure: in a deep copy of the network, it is bound to the copy.
    network.encode = functools.partial(_encode, network, hardware)  # type: ignore[method-assign]
    return network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def freeze(network: AnyNetwork, hardware: Hardware) -> AnyNetwork:
    """In place: make the network fast at reading, and unfit for training, moving or saving."""
    accelerate(network.eval().requires_grad_(False), Hardware(hardware.device, hardware.bf16))
    for module in list(network.modules()):
        if isinstance(module, ConvNorm):
            fold_batch_norm(module, hardware)
        elif isinstance(module, BiLSTM) and hardware.device.type == "cpu":
            module.to(hardware.dtype)
    return network


def _encode(network: Network, hardware: Hardware, crops: Tensor) -> Tensor:
    """Only the encoder runs in bf16: a decoder's matrices are too small to gain from it."""
    with hardware.autocast():
        return type(network).encode(network, crops.contiguous()).float()
