"""A trained model, made ready to read."""

import copy
import dataclasses
import itertools
import logging
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from strcr.config import PAPER_SIZE, PRETRAINED, Config
from strcr.convert.loading import load_model
from strcr.data.crops import Crops, Pixels, decode_all
from strcr.data.image_files import find_images
from strcr.data.images import ImageSource
from strcr.fast import freeze
from strcr.fast.graphs import GpuReader
from strcr.hardware import Hardware
from strcr.model.network import Network, Reading

Images = ImageSource | Iterable[ImageSource | None]

# A network with more parameters may read in bf16, whose rounding in a small one can vary with the batch.
LARGE = 10_000_000
SHORTEST_TURNED = 3  # characters; an upright letter on its side is often read as one or two others

_log = logging.getLogger("strcr")


class Word(NamedTuple):
    text: str
    confidence: float  # the product of the characters' confidences and the end token's
    problem: str | None = None  # why the image could not be read
    character_confidences: tuple[float, ...] = ()
    path: str | None = None  # of an image that came from a file


def as_tensor(images: Pixels, device: torch.device) -> Tensor:
    """[N, height, width, 3] pixels as the model's [N, 3, height, width]."""
    return torch.tensor(images, device=device).permute(0, 3, 1, 2)


class Recognizer:
    def __init__(self, model: Network, hardware: Hardware, *, in_place: bool = False) -> None:
        """Works on a copy of the model, unless `in_place`, which leaves it unfit for anything else."""
        self.hardware = hardware
        self.model = freeze(model if in_place else copy.deepcopy(model), hardware)
        self._gpu = GpuReader(self.model)
        self.image_size, self.turn_tall = model.architecture.image_size, model.architecture.turn_tall
        paper_crops = 128 if hardware.device.type == "cpu" else 1024
        self.batch_size = max(1, paper_crops * math.prod(PAPER_SIZE) // math.prod(self.image_size))

    @classmethod
    def load(
        cls, model: str | os.PathLike[str] = PRETRAINED, device: str = "auto", precision: str = "auto"
    ) -> Self:
        """From a run, a run's folder, a model file or an authors' checkpoint; by default, strcr's own."""
        checked = Config().replace(device=device, precision=precision)
        hardware, network = Hardware.choose(checked.device, checked.precision), load_model(model)
        if checked.precision == "auto" and sum(weight.numel() for weight in network.parameters()) <= LARGE:
            hardware = dataclasses.replace(hardware, bf16=False)
        return cls(network, hardware, in_place=True)

    def read(self, images: Images) -> list[Word]:
        """A word for each image: paths, folders, Pillow images or RGB arrays, alone or several.

        An image that cannot be opened gives a word with a `problem`, and a warning in the log.
        """
        words = list(self.stream(images))
        for place, word in enumerate(words):
            if word.problem:
                _log.warning("Cannot read %s: %s.", word.path or f"images[{place}]", word.problem)
        return words

    def stream(self, images: Images) -> Iterator[Word]:
        """Like `read`, but a batch at a time and without the warnings."""
        sources = _each_image(images)
        while batch := list(itertools.islice(sources, self.batch_size)):
            words = self.read_crops(decode_all(batch, [""] * len(batch), self.image_size))
            for source, word in zip(batch, words, strict=True):
                yield word._replace(path=source) if isinstance(source, str) else word

    def read_crops(self, crops: Crops) -> list[Word]:
        return self.read_upright(crops)[0]

    def read_upright(self, crops: Crops) -> tuple[list[Word], Pixels]:
        """Each crop's word, and the crop the way up that it was read."""
        turned = crops.turned if self.turn_tall else {}
        ways = [(row, way) for row, image in turned.items() for way in (image, image[::-1, ::-1])]
        images = np.concatenate([crops.images, *(way[None] for _, way in ways)])
        words: list[Word] = []
        for start in range(0, len(images), self.batch_size):
            words += self.words(self.inspect(images[start : start + self.batch_size]))
        for place, (row, way) in enumerate(ways, len(crops)):
            if len(words[place].text) >= SHORTEST_TURNED and words[place].confidence > words[row].confidence:
                words[row], images[row] = words[place], way
        for row, problem in crops.problems.items():
            words[row] = Word("", 0.0, problem)
        return words[: len(crops)], images[: len(crops)]

    def words(self, reading: Reading) -> list[Word]:
        texts = self.model.charset.decode(reading.tokens.tolist())
        rows = zip(texts, reading.confidence.tolist(), reading.probabilities.tolist(), strict=True)
        return [Word(text, confidence, None, tuple(steps[: len(text)])) for text, confidence, steps in rows]

    def inspect(self, images: Pixels) -> Reading:
        """Everything that the decoder computes for one batch: logits, tokens and attention."""
        crops = as_tensor(images, self.hardware.device)
        if crops.is_cuda:
            return self._gpu.read(crops)
        with torch.inference_mode():
            return self.model.forward(crops)


def _each_image(images: Images) -> Iterator[ImageSource | None]:
    if isinstance(images, np.ndarray):
        is_one = images.ndim < 4 and images.dtype.kind not in "OU"  # not a stack, nor an array of paths
    else:
        is_one = (
            isinstance(images, str | bytes) or hasattr(images, "read") or not isinstance(images, Iterable)
        )
    for image in [images] if is_one else images:  # type: ignore[union-attr]
        if not isinstance(image, str | os.PathLike):
            yield image  # type: ignore[misc]
        elif os.path.isdir(path := os.path.expanduser(image)):  # noqa: PTH111, PTH112 - they never raise
            yield from map(str, find_images([Path(path)]))
        else:
            yield path


load = Recognizer.load
