"""PP-OCR converted once and kept as a model file, so that later loads need neither ONNX nor the hub."""

import contextlib
import importlib.util
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError

from strcr.data.file_hashes import hash_file
from strcr.errors import StrcrError
from strcr.model.file import MODEL_FORMAT, read_model_file, save_model
from strcr.model.network import Network
from strcr.published import CHARACTERS_FILE, RECOGNIZER
from strcr.storage import cache_folder, digest, locked


def load_published() -> Network:
    if named := RECOGNIZER.named_by_variable():
        return load_paddle_file(named)
    return _cached(RECOGNIZER.revision, RECOGNIZER.fetch)


def load_paddle_file(path: Path) -> Network:
    sources = [file for file in (path, path.with_name(CHARACTERS_FILE)) if file.is_file()]
    return _cached([hash_file(file) for file in sources], lambda: path)


def _cached(identity: object, onnx_file: Callable[[], Path]) -> Network:
    name = Path("ppocr", f"{digest([identity, MODEL_FORMAT])}.safetensors")
    with contextlib.suppress(OSError, SafetensorError, StrcrError):  # absent or damaged
        return read_model_file(cache_folder() / name)
    if absent := [each for each in ("onnx", "onnxruntime", "yaml") if not importlib.util.find_spec(each)]:
        raise RECOGNIZER.missing(f"Converting PP-OCR needs an extra: {absent[0]} is not installed")
    from strcr.convert.paddle import convert_paddle

    network = convert_paddle(onnx_file())
    with contextlib.suppress(OSError), locked(cache_folder() / name.parent):  # the workspace may be read-only
        save_model(network, cache_folder() / name)
    return network
