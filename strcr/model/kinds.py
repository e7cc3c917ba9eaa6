"""The networks that the setting `network` can name, and how one is built."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch.overrides import TorchFunctionMode

from strcr.config import Architecture, check_names
from strcr.errors import StrcrError
from strcr.model.crnn import CRNN
from strcr.model.network import Network
from strcr.model.ppocr import PPOCR
from strcr.model.trba import TRBA
from strcr.model.vit import ViT
from strcr.own_code import is_label, label_of
from strcr.seeding import seeded

NETWORKS: dict[str, type[Network]] = {"trba": TRBA, "crnn": CRNN, "vit": ViT, "ppocr": PPOCR}


log = logging.getLogger(__name__)


def network_class(name: str) -> type[Network]:
    """One of strcr's, or the user's own that a label stands for."""
    if not is_label(name):
        check_names("network", [name], NETWORKS)
        return NETWORKS[name]
    class_name = name.partition("@")[0]
    namesakes = [kind for kind in _descendants(Network) if kind.__name__ == class_name]
    if not namesakes:
        raise StrcrError(
            f"The network {class_name} is not one of strcr's, and no subclass of strcr.Network has that name "
            "here. A model file stores no code: define the class first, in Python, or use an ONNX export."
        )
    if unedited := [kind for kind in namesakes if label_of(kind) == name]:
        return unedited[-1]
    log.warning("The class %s has changed since it was trained, so it may read differently.", class_name)
    return namesakes[-1]


def _descendants(parent: type) -> Iterator[type[Network]]:
    children: Sequence[type[Network]] = parent.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)


def new_network(architecture: Architecture, seed: int = 0, kaiming: bool = False) -> Network:
    """With the weights of `seed`. The caller's random numbers are left alone."""
    with seeded(seed):
        network = network_class(architecture.network)(architecture)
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
