"""The model file: weights, kind of network, architecture and charset in one safetensors file."""

import dataclasses
import json
import os
from pathlib import Path

import safetensors
import safetensors.torch

from strcr.config import PRETRAINED, Architecture
from strcr.errors import StrcrError
from strcr.model.kinds import blank_network
from strcr.model.network import Network
from strcr.storage import atomic_write, check_format

MODEL = "model.safetensors"  # its name in a run's folder
MODEL_FORMAT = 4  # earlier ones lack some settings, whose defaults apply: their network is TRBA


def save_model(model: Network, path: Path) -> None:
    header = {"format": MODEL_FORMAT, "architecture": dataclasses.asdict(model.architecture)}
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with atomic_write(path) as file:
        file.write(safetensors.torch.save(weights, {"strcr": json.dumps(header)}))


def model_file(model: str | os.PathLike[str]) -> Path:
    """The file that a run, a run's folder, a file's name or `pretrained` stands for."""
    path = Path(model).expanduser()
    if model == PRETRAINED:  # a file of that name is ./pretrained
        return Path(__file__).with_name("pretrained.safetensors")
    if not path.exists():
        raise StrcrError(f"There is no run or model file at {path}.")
    if path.is_dir() and not (path / MODEL).exists():
        raise StrcrError(f"{path} has no {MODEL}: it is not a run, or its training has not finished.")
    return path / MODEL if path.is_dir() else path


def read_model_file(path: Path) -> Network:
    """Raises SafetensorError if the file is in another format."""
    with safetensors.safe_open(path, "pt") as file:
        try:
            header = json.loads((file.metadata() or {})["strcr"])
            check_format(path, header["format"], MODEL_FORMAT)
            network = blank_network(Architecture(**header["architecture"]))
            network.load_state_dict(safetensors.torch.load_file(path))
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise StrcrError(f"{path} is not a strcr model file, or is damaged.") from None
    return network
