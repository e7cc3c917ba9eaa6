"""Semi-supervised scene text recognition: TRBA with consistency regularization."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from strcr.config import Config
    from strcr.errors import StrcrError
    from strcr.evaluation.recognizer import Recognizer, load
    from strcr.model.ctc_network import CTCNetwork
    from strcr.model.network import Network
    from strcr.presets import preset
    from strcr.training.run import Run
    from strcr.training.train import train

__all__ = ["CTCNetwork", "Config", "Network", "Recognizer", "Run", "StrcrError", "load", "preset", "train"]

_HOMES = {
    "Config": "config",
    "CTCNetwork": "model.ctc_network",
    "Network": "model.network",
    "preset": "presets",
    "StrcrError": "errors",
    "Recognizer": "evaluation.recognizer",
    "Run": "training.run",
    "load": "evaluation.recognizer",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `strcr --help` and rendering workers do not pay for importing torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'strcr' has no attribute '{name}'")
    return getattr(importlib.import_module(f"strcr.{_HOMES[name]}"), name)
