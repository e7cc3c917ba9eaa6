"""Any model that a user can name, as a plain network."""

import os
from pathlib import Path

from safetensors import SafetensorError

from strcr.config import PPOCR_NAME, SHIPPED
from strcr.convert.authors import load_checkpoint
from strcr.convert.paddle_cache import load_paddle_file, load_published
from strcr.model.file import MODEL, model_file, read_model_file
from strcr.model.network import Network
from strcr.published import RECOGNIZER
from strcr.run_names import find_model


def load_model(model: str | os.PathLike[str]) -> Network:
    """In evaluation mode, from `pretrained`, `base`, `ppocr`, a run, its folder or name, a model file, a
    checkpoint of the paper's authors, or PaddleOCR's ONNX file or its folder."""
    model = find_model(model)
    if model == PPOCR_NAME:  # a file of that name is ./ppocr
        return load_published().eval()
    if paddle_file := _paddle_file(model):
        return load_paddle_file(paddle_file).eval()
    path = model_file(model)
    try:
        return read_model_file(path).eval()
    except SafetensorError:
        return load_checkpoint(path).eval()


def _paddle_file(model: str | os.PathLike[str]) -> Path | None:
    path = Path(model).expanduser().absolute()
    if path.is_file():
        return path if path.suffix.lower() == ".onnx" else None
    return None if model in SHIPPED or (path / MODEL).exists() else RECOGNIZER.find_in(path)
