"""The networks that the setting `network` can name, and how one is built."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from strcr.config import Architecture, check_names
from strcr.model.crnn import CRNN
from strcr.model.network import Network
from strcr.model.ppocr import PPOCR
from strcr.model.trba import TRBA
from strcr.model.vit import ViT

NETWORKS: dict[str, type[Network]] = {"trba": TRBA, "crnn": CRNN, "vit": ViT, "ppocr": PPOCR}


def new_network(architecture: Architecture, seed: int = 0, kaiming: bool = False) -> Network:
    """With the weights of `seed`. The caller's random numbers are left alone."""
    check_names("network", [architecture.network], NETWORKS)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = NETWORKS[architecture.network](architecture)
        if kaiming:
            network.initialise_kaiming()
    return network


def blank_network(architecture: Architecture) -> Network:
    """For weights that are about to be loaded: drawing random ones first would double the wait."""
    with _WithoutInitialisation():
        return new_network(architecture)


class _WithoutInitialisation(TorchFunctionMode):
    # The meta device would do the same, but its first use imports more than a second of PyTorch.
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        return (
            kwargs["tensor"] if getattr(func, "__module__", "") == "torch.nn.init" else func(*args, **kwargs)
        )
