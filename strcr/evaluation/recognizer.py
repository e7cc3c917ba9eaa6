"""A trained model, made ready to read."""

import contextlib
import copy
import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from strcr.config import PRETRAINED, Config, Size
from strcr.convert.loading import load_model
from strcr.data.crops import Crops, Pixels
from strcr.data.image_files import find_images
from strcr.data.images import ImageSource, open_image
from strcr.errors import StrcrError
from strcr.fast import freeze
from strcr.fast.gpu_reading import on_gpu
from strcr.hardware import Hardware
from strcr.hints import with_hints
from strcr.model.network import Network, Reading
from strcr.portable import Reader, Word
from strcr.portable.description import NotAnExport
from strcr.portable.reading import BATCH_PIXELS, BaseReader, Images
from strcr.portable.words import Floats, Outputs
from strcr.storage import located

# A network with more parameters may read in bf16, whose rounding in a small one can vary with the batch.
LARGE = 10_000_000


def as_tensor(images: Pixels, device: torch.device) -> Tensor:
    """[N, height, width, 3] pixels as the model's [N, 3, height, width]."""
    return torch.tensor(images, device=device).permute(0, 3, 1, 2)


class Recognizer(BaseReader):
    """Reads with a network or an export. Unlike the export's own reader, it also takes folders and sets."""

    def __init__(self, model: Network | Reader, hardware: Hardware, *, in_place: bool = False) -> None:
        """Works on a copy of a network, unless `in_place`, which leaves it unfit for anything else."""
        super().__init__(
            model.description, open_image, BATCH_PIXELS * (1 if hardware.device.type == "cpu" else 8)
        )
        self._on_device = on_gpu if hardware.device.type == "cuda" else contextlib.nullcontext
        if isinstance(model, Network):
            with self._on_device():
                model = freeze(model if in_place else copy.deepcopy(model), hardware)
        self._model, self.hardware = model, hardware

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = PRETRAINED,
        device: str = "auto",
        precision: str = "auto",
        *,
        charset: str | None = None,
        pattern: str | None = None,
        lexicon: str | Path | Iterable[str] | None = None,
        own_hints: bool = True,
    ) -> Self:
        """From an export, or anything that `load_model` takes; by default, strcr's own model.

        A `charset`, `pattern` or `lexicon` replaces the model's own hints, and `own_hints=False` drops them.
        """
        checked = Config().replace(device=device, precision=precision)
        network = _open_model(model)
        if isinstance(network, Reader):
            if checked.device not in ("auto", "cpu") or checked.precision == "bf16":
                raise StrcrError(f"{model} is read on the CPU in fp32. For anything else, name its run.")
            checked = checked.replace(device="cpu", precision="fp32")
        hardware = Hardware.choose(checked.device, checked.precision)
        if checked.precision == "auto" and _is_small(network):
            hardware = dataclasses.replace(hardware, bf16=False)
        recognizer = cls(network, hardware, in_place=True)
        recognizer.description = with_hints(recognizer.description, charset, pattern, lexicon, own_hints)
        return recognizer

    @property
    def model(self) -> Network:
        if isinstance(self._model, Reader):
            raise StrcrError("An ONNX export only reads. To look inside a model, name its run.")
        return self._model

    @property
    def image_size(self) -> Size:
        return self.description.image_size

    def backend(self, images: Pixels) -> Outputs:
        if isinstance(self._model, Reader):
            return self._model.backend(images)
        with self._on_device(), torch.inference_mode():
            columns = self.model.encode(as_tensor(images, self.hardware.device))
            return _outputs(*self.model.read_briefly(columns))

    def step(self, columns: Floats, tokens: NDArray[np.int64], memory: Floats) -> tuple[Floats, Floats]:
        if isinstance(self._model, Reader):
            return self._model.step(columns, tokens, memory)
        with self._on_device(), torch.inference_mode():
            given = (torch.tensor(each, device=self.hardware.device) for each in (columns, tokens, memory))
            log_probabilities, remembered = self._model.step(*given)
        return log_probabilities.cpu().numpy(), remembered.cpu().numpy()

    def read_crops(self, crops: Crops) -> list[Word]:
        return self.read_upright(crops)[0]

    def read_upright(self, crops: Crops) -> tuple[list[Word], list[Pixels]]:
        """Each crop's word, and its pixels the way up that it was read."""
        words, upright = self._read_prepared(*self._prepare_crops(crops))
        return words, [upright.get(row, image) for row, image in enumerate(crops.images)]

    def pixels(self, crops: Crops) -> list[Pixels]:
        """Each crop the way up that it came, at the size that this model reads it. `batches` takes these."""
        prepared, _ = self._prepare_crops(crops)
        return [prepared.get(row, [image])[0] for row, image in enumerate(crops.images)]

    def words(self, reading: Reading) -> list[Word]:
        return _outputs(reading.tokens, reading.probabilities, torch.empty(0)).words(self.symbols)

    def inspect(self, images: Pixels) -> Reading:
        """Everything that the decoder computes for one batch: logits, tokens and attention."""
        with self._on_device(), torch.inference_mode():
            return self.model.forward(as_tensor(images, self.hardware.device))

    def _prepare_crops(self, crops: Crops) -> tuple[dict[int, list[Pixels]], dict[int, str]]:
        if not self.description.widths:
            turned = crops.turned if self.description.turn_tall else {}
            usable = (row for row in range(len(crops)) if row not in crops.problems)
            return {row: [crops.images[row], *turned.get(row, ())] for row in usable}, crops.problems
        if len(crops.sources) != len(crops):
            raise StrcrError(
                "This model keeps the shape of crops, but these were stored at one size for another model. "
                "Open the data with keep_shape=true, or score it with `strcr eval`."
            )
        prepared, problems = self._prepare(
            None if row in crops.problems else source for row, source in enumerate(crops.sources)
        )
        return prepared, problems | crops.problems

    def _each_image(self, images: Images) -> Iterator[ImageSource | None]:
        for image in super()._each_image(images):
            if isinstance(image, str) and os.path.isdir(image):  # noqa: PTH112 - it never raises
                yield from map(str, find_images([Path(image)]))
            else:
                yield image


def _is_small(model: Network | Reader) -> bool:
    return isinstance(model, Reader) or sum(weight.numel() for weight in model.parameters()) <= LARGE


def _open_model(model: str | os.PathLike[str]) -> Network | Reader:
    if Path(model).suffix.lower() != ".onnx":
        return load_model(model)
    try:
        return Reader(located(model))
    except NotAnExport as refusal:
        try:
            return load_model(model)  # PaddleOCR's own file
        except StrcrError as error:
            raise StrcrError(f"{refusal} {error}") from None


def _outputs(tokens: Tensor, probabilities: Tensor, columns: Tensor) -> Outputs:
    tokens, probabilities = tokens.cpu(), probabilities.cpu()
    return Outputs(
        tokens.numpy(),
        probabilities.numpy(),
        probabilities.prod(1).numpy(),
        lambda row: columns[row].cpu().numpy(),
    )


load = Recognizer.load
