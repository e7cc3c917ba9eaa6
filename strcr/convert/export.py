"""A model as one ONNX file, checked against PyTorch before it is written, and its reader beside it."""

import base64
import dataclasses
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from strcr.charset import PAD, START
from strcr.convert.reader_copy import READER, reader_files
from strcr.errors import StrcrError
from strcr.model.network import Network, word_steps
from strcr.portable.description import Description
from strcr.portable.onnx_reader import STEP_GRAPH
from strcr.portable.preparing import padded, prepare
from strcr.storage import atomic_write

OPSET = 18
OLDEST_TORCH = "2.14"  # the oldest on which exporting a loop and an LSTM with a free batch size is tested
TOLERANCE = 0.005  # in a probability


class _Graph(nn.Module):
    """A network between the documented input and outputs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        columns = self.network.encode(images.permute(0, 3, 1, 2).float())
        tokens, probabilities, searched = self.network.read_for_export(columns)
        steps = word_steps(tokens)
        tokens, probabilities = tokens.masked_fill(~steps, PAD), probabilities.masked_fill(~steps, 1)
        used = steps.any(0).nonzero()[:, 0]
        return (
            tokens.index_select(1, used),
            probabilities.index_select(1, used),
            probabilities.prod(1),
            searched,
        )


class _StepGraph(nn.Module):
    """One step of a decoder, which a search by hints runs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, columns: Tensor, tokens: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.step(columns, tokens, memory)


@torch.no_grad()
def export_onnx(
    model: Network, path: Path, *, overwrite: bool = False, description: Description | None = None
) -> None:
    """Takes a model as `load_model` gives it. A `description` replaces its own, to give it other hints."""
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
    content = _serialised(model, description or model.description)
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


def _serialised(model: Network, description: Description) -> bytes:
    import onnx_ir

    height, width = description.image_size
    free = {0: "N"}
    if description.widths:  # an example of the least width would fix it
        width, free = 2 * description.widths.least_width + 1, {0: "N", 2: "width"}
    images = torch.zeros(2, height, width, 3, dtype=torch.uint8)
    outputs = ["tokens", "probabilities", "confidence", "logits" if model.IS_CTC else "columns"]
    program = _traced(_Graph(model), {"images": (images, free)}, outputs)
    for by_step in program.model.graph.outputs[:2]:
        by_step.shape = onnx_ir.Shape(["N", "steps"])
    if not description.hints:  # only they need the last output
        program.model.graph.outputs.pop()
        description = dataclasses.replace(description, is_ctc=False, memory_width=0)
    program.model.metadata_props.update(description.as_metadata())
    if description.memory_width:
        columns, tokens, memory = _first_step(
            model, model.encode(images.permute(0, 3, 1, 2).float())
        ).values()
        inputs = {
            "columns": (columns, {0: "N", 1: "count"} if description.widths else {0: "N"}),
            "tokens": (tokens, {0: "N"}),
            "memory": (memory, {0: "N"}),
        }
        step = _traced(_StepGraph(model), inputs, ["log_probabilities", "next_memory"]).model_proto
        program.model.metadata_props[STEP_GRAPH] = base64.b64encode(step.SerializeToString()).decode()
    return bytes(program.model_proto.SerializeToString())


def _first_step(model: Network, columns: Tensor) -> dict[str, Tensor]:
    count = len(columns)
    return {
        "columns": columns,
        "tokens": torch.full((count,), START),
        "memory": torch.zeros(count, model.memory_width),
    }


def _traced(module: nn.Module, inputs: dict[str, tuple[Tensor, dict[int, str]]], outputs: list[str]) -> Any:
    """`inputs` has an example of each, and its free axes."""
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    examples, free_axes = zip(*inputs.values(), strict=True)
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=free_axes,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this machine's paths
    for graph in program.model.graphs():  # ONNX Runtime warns of each constant that a loop does not use
        for name, value in list(graph.initializers.items()):
            if not (value.uses() or value.is_graph_output()):
                del graph.initializers[name]
    program.model.producer_name, program.model.producer_version = "strcr", None
    return program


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
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    gaps = []
    for word in ("Open", "24", "strcr.onnx, at another width"):
        images = np.stack([crop := _drawn(word, model.description), 255 - crop, crop[::-1]])
        tokens, probabilities, _, *searched = map(torch.from_numpy, session.run(None, {"images": images}))
        columns = model.encode(torch.from_numpy(images).permute(0, 3, 1, 2))
        if model.IS_CTC:
            gaps += _ctc_gaps(model, columns, tokens, probabilities, searched)
        else:
            gaps += _decoder_gaps(model, columns, tokens, probabilities)
    if graph := session.get_modelmeta().custom_metadata_map.get(STEP_GRAPH):
        decoder = onnxruntime.InferenceSession(base64.b64decode(graph), providers=["CPUExecutionProvider"])
        given = _first_step(model, columns)
        theirs, _ = decoder.run(None, {name: each.numpy() for name, each in given.items()})
        gaps.append(torch.from_numpy(theirs).exp() - model.step(**given)[0].exp())
    if not (gap := float(torch.cat([each.flatten() for each in gaps]).abs().max())) <= TOLERANCE:
        raise StrcrError(
            f"ONNX Runtime and PyTorch differ by {gap:.3f} in a probability. Nothing was written."
        )


def _decoder_gaps(model: Network, columns: Tensor, tokens: Tensor, probabilities: Tensor) -> list[Tensor]:
    """PyTorch is fed the exported tokens, so that a tie between two characters cannot part the two."""
    steps = word_steps(tokens)
    expected = model.classify(model.follow(columns, tokens, steps).states).softmax(2)
    of_token, highest = expected.gather(2, tokens[..., None])[..., 0], expected.amax(2)
    return [(of_token - probabilities)[steps], (highest - probabilities)[steps]]


def _ctc_gaps(
    model: Network, columns: Tensor, tokens: Tensor, probabilities: Tensor, logits: list[Tensor]
) -> list[Tensor]:
    """Any logits by column, and the probabilities of each row that no tie has parted."""
    ours, our_probabilities, our_logits = model.read_for_export(columns)
    used, steps = slice(tokens.shape[1]), word_steps(tokens)
    alike = ((ours[:, used] == tokens) | ~steps).all(1)
    return [
        *(each.softmax(2) - our_logits.softmax(2) for each in logits),
        (our_probabilities[:, used] - probabilities)[alike] if alike.any() else torch.ones(1),
    ]


def _drawn(word: str, description: Description) -> NDArray[np.uint8]:
    image = Image.new("RGB", (14 * len(word) + 8, 32), "wheat")
    ImageDraw.Draw(image).text((4, 0), word, "navy", font_size=24)
    return padded(prepare(image, description)[0], description.widths)
