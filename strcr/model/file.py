"""The model file: weights, kind of network, architecture, charset and a checksum in one safetensors file."""

import copy
import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from strcr.config import SHIPPED, Architecture
from strcr.errors import StrcrError
from strcr.hints import Hints
from strcr.model.kinds import blank_network
from strcr.model.network import Network
from strcr.run_names import MODEL as MODEL
from strcr.storage import atomic_write, check_format

MODEL_FORMAT = 5  # earlier ones lack some settings, whose defaults apply; before 4, the network is TRBA
# What every model and checkpoint was trained with before format 4, which stores its own. Never edit these.
CONSTANTS_BEFORE_FORMAT_4 = {
    "faintest": 4,
    "skew_weight": 0.3,
    "edge_discount": 0.6,
    "slope_damping": 0.01,
    "bend_damping": 0.02,
    "refits": 3,
    "band_deviations": 2.8,
    "narrowest_band": 0.45,
    "widest_band": 1.05,
    "shortest_turned": 3,
}


def save_model(model: Network, path: Path) -> None:
    architecture = dataclasses.asdict(model.architecture)
    header = {"format": MODEL_FORMAT, "architecture": architecture, "constants": model.constants}
    header["hints"] = model.hints._asdict()
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    metadata = {"strcr": json.dumps(header | {"sha256": _checksum(header, weights)})}
    with atomic_write(path) as file:
        file.write(safetensors.torch.save(weights, metadata))


def save_in_half_precision(model: Network, path: Path) -> None:
    rounded = copy.deepcopy(model).half()
    if not all(weight.isfinite().all() for weight in rounded.state_dict().values()):
        raise StrcrError("Some weights of this model are too large for fp16. Copy its model file instead.")
    path.parent.mkdir(parents=True, exist_ok=True)
    save_model(rounded, path)


def model_file(model: str | os.PathLike[str]) -> Path:
    """The file that a run, a run's folder, a file's name, `pretrained` or `base` stands for."""
    path = Path(model).expanduser()
    if model in SHIPPED:  # a file of that name is ./pretrained
        return Path(__file__).with_name(f"{model}.safetensors")
    if not path.exists():
        raise StrcrError(f"There is no run or model file at {path}. `strcr runs` lists the runs.")
    if path.is_dir() and not (path / MODEL).exists():
        raise StrcrError(f"{path} has no {MODEL}: it is not a run, or its training has not finished.")
    return path / MODEL if path.is_dir() else path


def read_model_file(path: Path) -> Network:
    """Raises SafetensorError if the file is in another format."""
    with safetensors.safe_open(path, "pt") as file:
        try:
            header = json.loads((file.metadata() or {})["strcr"])
            check_format(path, header["format"], MODEL_FORMAT)
            if not _is_intact(header, weights := safetensors.torch.load_file(path)):
                raise StrcrError(f"{path} is damaged: its weights are not those that were saved.")
            network = blank_network(Architecture(**header["architecture"]))
            network.constants.update(header.get("constants", CONSTANTS_BEFORE_FORMAT_4))
            pattern, lexicon = Hints(**header.get("hints", {}))
            network.hints = Hints(pattern, lexicon and tuple(lexicon))
            network.load_state_dict(weights)
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise StrcrError(f"{path} is not a strcr model file, or is damaged.") from None
    return network


def _is_intact(header: dict[str, Any], weights: dict[str, Tensor]) -> bool:
    if header["format"] >= 4:
        return bool(header.pop("sha256") == _checksum(header, weights))
    # These have no checksum. Only the last layer of the rectifier, which starts so, may be all zeros.
    return all(weight.any() for name, weight in weights.items() if weight.ndim > 1 and ".points." not in name)


def _checksum(header: dict[str, Any], weights: dict[str, Tensor]) -> str:
    hasher = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(weights):
        hasher.update(weights[name].flatten().view(torch.uint8).numpy().data)
    return hasher.hexdigest()
