"""The whole recognizer."""

from typing import Self

import torch
from torch import Tensor, nn

from strcr.charset import Charset
from strcr.config import Architecture
from strcr.hardware import Hardware
from strcr.model.backbone import Backbone
from strcr.model.decoder import Decoder, Reading
from strcr.model.ink import light_on_dark
from strcr.model.layers import ConvNorm
from strcr.model.rectifier import Rectifier
from strcr.model.sequence import BiLSTM


class TRBA(nn.Module):
    """Takes crops as [N, 3, height, width] with values from 0 to 255."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.charset = Charset(architecture.charset, architecture.max_length)
        hidden = architecture.hidden
        rectifies = architecture.rectifier_width or architecture.rectifier_start == "ink"
        self.rectifier = Rectifier(architecture) if rectifies else None
        self.backbone = Backbone(architecture)
        widths = [architecture.channels[-1]] + [hidden] * (architecture.lstm_layers - 1)
        self.sequence = nn.Sequential(*(BiLSTM(width, hidden) for width in widths))
        self.decoder = Decoder(hidden, len(self.charset))
        self.ctc_head = nn.Linear(hidden, len(self.charset)) if architecture.ctc_head else None

    def normalise(self, crops: Tensor) -> Tensor:
        if self.architecture.normalisation == "ink":
            return light_on_dark(crops.contiguous().float(), self.architecture.image_size)
        return (crops / 127.5).sub_(1).contiguous(memory_format=torch.channels_last)

    def encode(self, *batches: Tensor, bf16: bool = False) -> Tensor:
        """[all N, columns, hidden], in fp32. Each batch has BatchNorm statistics of its own."""
        features = []
        with torch.autocast(batches[0].device.type, torch.bfloat16, enabled=bf16):
            for crops in batches:
                images = self.normalise(crops)
                images = self.rectifier(images) if self.rectifier else images
                features.append(self.backbone(images.contiguous(memory_format=torch.channels_last)))
        joined = torch.cat(features)
        # Under autocast cuDNN's LSTM runs in fp16, where gradients without loss scaling may underflow.
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16 and joined.is_cpu):
            columns: Tensor = self.sequence(joined if joined.is_cpu else joined.float())
        return columns.float()

    def forward(self, crops: Tensor, bf16: bool = False, fixed_shapes: bool = False) -> Reading:
        columns = self.encode(crops, bf16=bf16)
        return self.decoder.read(columns, self.architecture.max_length + 1, stop=not fixed_shapes)

    def statistics(self) -> list[Tensor]:
        """BatchNorm's running means and variances."""
        return [buffer for name, buffer in self.named_buffers() if "running" in name]

    def place(self, device: torch.device) -> Self:
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]

    @torch.no_grad()
    def initialise_kaiming(self) -> None:
        for name, parameter in self.named_parameters():
            if parameter.ndim > 1:
                nn.init.kaiming_normal_(parameter)
            else:
                parameter.fill_(0 if "bias" in name else 1)
        if self.rectifier:
            self.rectifier.reset_points()

    def freeze(self, hardware: Hardware) -> Self:
        """Make this model fast at reading and unfit for training, moving or saving."""
        for module in list(self.eval().requires_grad_(False).place(hardware.device).modules()):
            if isinstance(module, ConvNorm):
                module.freeze(hardware)
        if hardware.device.type == "cpu":
            self.sequence.to(hardware.dtype)
        return self
