"""A trained model, made ready to read."""

import copy
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import torch
from PIL import Image
from torch import Tensor

from strcr.config import Config
from strcr.data.crops import Crops, Pixels, decode_all
from strcr.errors import StrcrError
from strcr.hardware import Hardware
from strcr.model.decoder import Reading
from strcr.model.file import load_model
from strcr.model.trba import TRBA


class Word(NamedTuple):
    text: str
    confidence: float
    problem: str | None = None  # why the image could not be read


def as_tensor(images: Pixels, device: torch.device) -> Tensor:
    """[N, 32, 100, 3] pixels as the model's [N, 3, 32, 100]."""
    return torch.tensor(images, device=device).permute(0, 3, 1, 2)


class Recognizer:
    def __init__(self, model: TRBA, hardware: Hardware) -> None:
        self.hardware = hardware
        self.model = copy.deepcopy(model).freeze(hardware)
        self.batch_size = 128 if hardware.device.type == "cpu" else 1024

    @classmethod
    def load(cls, model: str | os.PathLike[str], device: str = "auto", precision: str = "auto") -> Self:
        """From a run, a run's folder or a model file."""
        checked = Config().replace(device=device, precision=precision)
        return cls(load_model(model), Hardware.choose(checked.device, checked.precision))

    def read(self, images: Iterable[str | Path | Image.Image]) -> list[Word]:
        """Read image files or Pillow images. One that cannot be opened is an error."""
        listed = [images] if isinstance(images, str | Path | Image.Image) else list(images)
        words = list(self.stream(listed))
        for image, word in zip(listed, words, strict=True):
            if word.problem:
                raise StrcrError(f"Cannot read {image}: {word.problem}.")
        return words

    def stream(self, images: Iterable[str | Path | Image.Image]) -> Iterator[Word]:
        """Like `read`, in constant memory. An image that cannot be opened gives a word with a `problem`."""
        sources = (image if isinstance(image, Image.Image) else Path(image) for image in images)
        while batch := list(itertools.islice(sources, self.batch_size)):
            yield from self.read_crops(decode_all(batch, [""] * len(batch)))

    def read_crops(self, crops: Crops) -> list[Word]:
        words: list[Word] = []
        for start in range(0, len(crops), self.batch_size):
            reading = self.inspect(crops.images[start : start + self.batch_size])
            words += map(
                Word, self.model.charset.decode(reading.tokens.tolist()), reading.confidence.tolist()
            )
        for row, problem in crops.problems.items():
            words[row] = Word("", 0.0, problem)
        return words

    @torch.inference_mode()
    def inspect(self, images: Pixels) -> Reading:
        """Everything that the decoder computes for one batch: logits, tokens and attention."""
        reading: Reading = self.model(as_tensor(images, self.hardware.device), self.hardware.bf16)
        return reading


load = Recognizer.load
