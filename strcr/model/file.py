"""The model file: weights, architecture and charset in one safetensors file."""

import dataclasses
import json
from pathlib import Path

import safetensors
import safetensors.torch

from strcr.config import Architecture
from strcr.errors import StrcrError
from strcr.model.trba import TRBA
from strcr.storage import atomic_write, check_format

MODEL_FORMAT = 1


def save_model(model: TRBA, path: Path) -> None:
    header = {"format": MODEL_FORMAT, "architecture": dataclasses.asdict(model.architecture)}
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with atomic_write(path) as file:
        file.write(safetensors.torch.save(weights, {"strcr": json.dumps(header)}))


def load_model(path: Path) -> TRBA:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["strcr"])
    except (safetensors.SafetensorError, KeyError):
        raise StrcrError(f"{path} is not a strcr model file, or is damaged.") from None
    check_format(path, header["format"], MODEL_FORMAT)
    model = TRBA(Architecture(**header["architecture"]))
    model.load_state_dict(safetensors.torch.load_file(path))
    return model.eval()
