"""A trained model's weights in a network with another charset, word length, image size or CTC head."""

import dataclasses
import math

import torch
from torch import Tensor, nn

from strcr.charset import FIRST_CHARACTER
from strcr.config import READING_ONLY, Architecture
from strcr.errors import StrcrError
from strcr.model.kinds import new_network
from strcr.model.network import Network

CHANGEABLE = ("charset", "max_length", "image_size", "ctc_head", *READING_ONLY)


@torch.no_grad()
def carry_over(model: Network, architecture: Architecture) -> Network:
    """A new model, in evaluation mode. Every character that both charsets have keeps its weights."""
    for name, had in dataclasses.asdict(model.architecture).items():
        if name not in CHANGEABLE and had != (wanted := getattr(architecture, name)):
            raise StrcrError(f"The model has {name}={had}, so its weights do not fit {name}={wanted}.")
    carried = new_network(architecture)
    carried.constants.update(model.constants)
    carried.hints = model.hints
    places = {character: place for place, character in enumerate(model.architecture.charset, FIRST_CHARACTER)}
    sources = torch.tensor([*range(FIRST_CHARACTER), *(places.get(c, -1) for c in architecture.charset)])
    emitted = [model.NO_CHARACTER, *places.values()]
    weights, by_class = carried.state_dict(keep_vars=True), set(carried.parameter_groups().by_class)
    for name, old in model.state_dict().items():
        if (new := weights.get(name)) is not None:
            layer = carried.get_submodule(name.rpartition(".")[0])
            new.copy_(_by_character(layer, old, new, sources, emitted) if new in by_class else old)
    return carried.eval()


def _by_character(
    layer: nn.Module, old: Tensor, fresh: Tensor, sources: Tensor, emitted: list[int]
) -> Tensor:
    """`sources` holds each class's row in `old`, or -1 for a new character. `emitted` lists the rows
    of `old` that the model could emit."""
    rows, is_new = old[sources], sources < 0
    if not is_new.any():
        return rows
    if isinstance(layer, nn.Embedding):
        rows[is_new] = fresh[is_new] * old.std()
    else:
        # The new characters share the probability of the mean logit, which can never be the highest.
        rows[is_new] = old[emitted].mean(0) - (math.log(is_new.sum()) if old.ndim == 1 else 0)
    return rows
