"""A model as one ONNX file, checked against PyTorch before it is written."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import helper
from PIL import Image, ImageDraw

from strcr.charset import END
from strcr.errors import StrcrError
from strcr.model.network import Network
from strcr.model.onnx_graph import OPSET, build_graph
from strcr.storage import atomic_write

ONNX_FORMAT = 1
SPECIAL_TOKENS = ["pad", "unknown", "start", "end"]  # the charset's characters follow them
TOLERANCE = 0.005  # in a probability


@torch.no_grad()
def export_onnx(model: Network, path: Path) -> None:
    """Takes a model as `load_model` gives it."""
    opsets = [helper.make_opsetid("", OPSET)]
    proto = helper.make_model_gen_version(build_graph(model), opset_imports=opsets, producer_name="strcr")
    metadata = {
        "format": str(ONNX_FORMAT),
        "charset": model.architecture.charset,
        "special_tokens": json.dumps(SPECIAL_TOKENS),
        "image_size": json.dumps(model.architecture.image_size),
        "max_length": str(model.architecture.max_length),
        "turn_tall": json.dumps(model.architecture.turn_tall),
    }
    helper.set_model_props(proto, metadata)
    content = proto.SerializeToString()
    _check(model, content)
    with atomic_write(path) as file:
        file.write(content)


def _check(model: Network, content: bytes) -> None:
    """PyTorch is fed the exported tokens, so that a tie between two characters cannot part the two."""
    images = np.stack([_drawn(word, model) for word in ("Open", "24", "strcr.onnx")])
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    tokens, probabilities, _ = map(torch.from_numpy, session.run(None, {"images": images}))
    columns = model.encode(torch.from_numpy(images).permute(0, 3, 1, 2))
    is_end = tokens == END
    steps = is_end.cumsum(1) - is_end.long() == 0
    expected = model.decoder.classify(model.decoder.follow(columns, tokens, steps.sum(1)).states).softmax(2)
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
