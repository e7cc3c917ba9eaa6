"""Checkpoints of the paper's released code, whose layers have other names."""

import pickle
import warnings
from pathlib import Path

import torch
from torch import Tensor

from strcr.config import Architecture
from strcr.errors import StrcrError
from strcr.model.kinds import blank_network, new_network
from strcr.model.network import Network

_RECTIFIER, _RESNET = "Transformation.LocalizationNetwork", "FeatureExtraction.ConvNet"
_DECODER = {
    "key": "attention_cell.i2h",
    "query": "attention_cell.h2h",
    "score": "attention_cell.score",
    "cell": "attention_cell.rnn",
    "embedding": "char_embeddings",
    "classifier": "generator",
    "projection.0": "projection_head.w_1",
    "projection.1": "projection_head.layer_norm",
    "projection.3": "projection_head.w_2",
}
_SAMPLING_GRID = "Transformation.GridGenerator.P_hat"  # a constant, saved only where there were several GPUs


def load_checkpoint(path: Path) -> Network:
    """A checkpoint names no charset or image size, so it is taken to have their defaults, which are ours."""
    theirs = _state_dict(path)
    is_linear = "Prediction.projection_head.weight" in theirs  # that variant's projection gets new weights
    model = (new_network if is_linear else blank_network)(Architecture())
    layers = _their_layers(model)
    for name, weight in model.state_dict().items():
        if is_linear and ".projection." in name:
            continue
        layer, _, part = name.rpartition(".")
        their_name = f"{layers[layer]}.{part}"
        found = theirs.get(their_name)
        if found is None or found.squeeze().shape != weight.squeeze().shape:  # their projection is a Conv1d
            difference = (
                "is missing" if found is None else f"is {list(found.shape)}, not {list(weight.shape)}"
            )
            raise _not_their_trba(path, f"{their_name} {difference}")
        weight.copy_(found.reshape_as(weight))
    height, width = model.architecture.image_size
    if _SAMPLING_GRID in theirs and len(theirs[_SAMPLING_GRID]) != height * width:
        raise _not_their_trba(path, f"its crops are not {height} x {width}")
    return model


def _not_their_trba(path: Path, reason: str) -> StrcrError:
    return StrcrError(
        f"{path} is not a strcr model file, nor the authors' TRBA of default size and charset: {reason}."
    )


def _state_dict(path: Path) -> dict[str, Tensor]:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            content = torch.load(file, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception as error:  # a foreign file can make the unpickler fail in any way
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise StrcrError(
                f"{path} holds Python objects besides weights. They could run code, so it is refused. "
                "Give a file with only the state dict, such as the authors' best_score.pth."
            ) from None
        raise StrcrError(
            f"{path} is not a strcr model file or a PyTorch checkpoint, or is damaged."
        ) from None
    if isinstance(content, dict):
        content = content.get("online_model", content)
    if not isinstance(content, dict):
        raise _not_their_trba(path, "it holds no state dict")
    return {
        str(name).removeprefix("module."): value
        for name, value in content.items()
        if isinstance(value, Tensor)
    }


def _their_layers(model: Network) -> dict[str, str]:
    """Their name for each of our layers. The encoder's are in the same order."""
    encoder = [f"{_RECTIFIER}.conv.{index}" for index in (0, 1, 4, 5, 8, 9, 12, 13)]
    encoder += [f"{_RECTIFIER}.localization_fc1.0", f"{_RECTIFIER}.localization_fc2"]
    resnet = _units("0_1", "0_2")
    for stage, blocks in enumerate(model.architecture.blocks, 1):
        for block in range(blocks):
            shortcut = ["downsample.0", "downsample.1"] if block == 0 and stage < 4 else []
            resnet += [f"layer{stage}.{block}.{name}" for name in _units("1", "2") + shortcut]
        resnet += _units(str(stage)) if stage < 4 else _units("4_1", "4_2")
    encoder += [f"{_RESNET}.{name}" for name in resnet]
    encoder += [f"SequenceModeling.{index}.{name}" for index in (0, 1) for name in ("rnn", "linear")]
    ours = dict.fromkeys(
        key.rpartition(".")[0] for key in model.state_dict() if not key.startswith("decoder.")
    )
    decoder = {f"decoder.{name}": f"Prediction.{their_name}" for name, their_name in _DECODER.items()}
    return dict(zip(ours, encoder, strict=True)) | decoder


def _units(*numbers: str) -> list[str]:
    return [kind + number for number in numbers for kind in ("conv", "bn")]
