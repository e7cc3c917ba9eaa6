"""Any model that a user can name, as a plain network."""

import os

from safetensors import SafetensorError

from strcr.convert.authors import load_checkpoint
from strcr.model.file import model_file, read_model_file
from strcr.model.network import Network


def load_model(model: str | os.PathLike[str]) -> Network:
    """From a run, a run's folder, a model file or a checkpoint of the paper's authors; in evaluation mode."""
    path = model_file(model)
    try:
        return read_model_file(path).eval()
    except SafetensorError:
        return load_checkpoint(path).eval()
