"""A model as one ONNX file, checked against PyTorch before it is written, and its reader beside it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from strcr.charset import PAD
from strcr.convert.reader_copy import READER, reader_files
from strcr.errors import StrcrError
from strcr.model.network import Network, word_steps
from strcr.storage import atomic_write

OPSET = 18
OLDEST_TORCH = "2.14"  # the oldest on which exporting a loop and an LSTM with a free batch size is tested
TOLERANCE = 0.005  # in a probability


class _Graph(nn.Module):
    """A network between the documented input and outputs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        columns = self.network.encode(images.permute(0, 3, 1, 2).float())
        tokens, probabilities = self.network.read_for_export(columns)
        steps = word_steps(tokens)
        tokens, probabilities = tokens.masked_fill(~steps, PAD), probabilities.masked_fill(~steps, 1)
        used = steps.any(0).nonzero()[:, 0]
        return tokens.index_select(1, used), probabilities.index_select(1, used), probabilities.prod(1)


@torch.no_grad()
def export_onnx(model: Network, path: Path, *, overwrite: bool = False) -> None:
    """Takes a model as `load_model` gives it."""
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise StrcrError(f"Name a file that ends in .onnx, not {path}.")
    if path.exists() and not overwrite:
        raise StrcrError(f"{path} exists. Choose another name, or pass --overwrite.")
    reader = reader_files(path.with_name(READER))
    for file, source in reader.items():
        if file.exists() and file.read_bytes() != source and not overwrite:
            raise StrcrError(
                f"{file} was edited, or is from another version of strcr. "
                "Export to another folder, or pass --overwrite."
            )
    _require_tools()
    content = _serialised(model)
    _check(model, content)
    path.with_name(READER).mkdir(parents=True, exist_ok=True)
    for file, data in (reader | {path: content}).items():  # the model last, so that it implies the rest
        with atomic_write(file) as opened:
            opened.write(data)


def _require_tools() -> None:
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if not find_spec(name)]:
        raise StrcrError(
            f"Exporting needs {' and '.join(missing)}. "
            "In the checkout of strcr, install its [export] extra: pip install '.[export]'"
        )
    if TorchVersion(torch.__version__) < OLDEST_TORCH:
        raise StrcrError(
            f"Exporting needs PyTorch {OLDEST_TORCH} or newer, and this is {torch.__version__}. "
            "Upgrade it, or export the model in another environment."
        )


def _serialised(model: Network) -> bytes:
    import onnx_ir
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    with _quiet():
        program = torch.onnx.export(
            _Graph(model).eval(),
            (torch.zeros(2, *model.architecture.image_size, 3, dtype=torch.uint8),),
            input_names=["images"],
            output_names=["tokens", "probabilities", "confidence"],
            dynamic_shapes=({0: "N"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this machine's paths
    for graph in program.model.graphs():  # ONNX Runtime warns of each constant that a loop does not use
        for name, value in list(graph.initializers.items()):
            if not (value.uses() or value.is_graph_output()):
                del graph.initializers[name]
    for by_step in program.model.graph.outputs[:2]:
        by_step.shape = onnx_ir.Shape(["N", "steps"])
    program.model.producer_name, program.model.producer_version = "strcr", None
    program.model.metadata_props.update(model.description.as_metadata())
    return bytes(program.model_proto.SerializeToString())


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals. Whether it worked is for the check to say."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@torch.no_grad()
def _check(model: Network, content: bytes) -> None:
    """PyTorch is fed the exported tokens, so that a tie between two characters cannot part the two."""
    import onnxruntime

    images = np.stack([_drawn(word, model) for word in ("Open", "24", "strcr.onnx")])
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    tokens, probabilities, _ = map(torch.from_numpy, session.run(None, {"images": images}))
    columns, steps = model.encode(torch.from_numpy(images).permute(0, 3, 1, 2)), word_steps(tokens)
    expected = model.classify(model.follow(columns, tokens, steps).states).softmax(2)
    of_token, highest = expected.gather(2, tokens[..., None])[..., 0], expected.amax(2)
    gap = float(torch.stack([of_token, highest]).sub(probabilities)[:, steps].abs().max())
    if not gap <= TOLERANCE:
        raise StrcrError(
            f"ONNX Runtime and PyTorch differ by {gap:.3f} in a probability. Nothing was written."
        )


def _drawn(word: str, model: Network) -> NDArray[np.uint8]:
    image = Image.new("RGB", (14 * len(word) + 8, 32), "wheat")
    ImageDraw.Draw(image).text((4, 0), word, "navy", font_size=24)
    return np.asarray(image.resize(model.architecture.image_size[::-1]))
