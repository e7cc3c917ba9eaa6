"""A model whose weights are about to be overwritten, built without drawing random ones."""

from collections.abc import Callable
from typing import Any

from torch.overrides import TorchFunctionMode

from strcr.config import Architecture
from strcr.model.trba import TRBA


class _WithoutInitialisation(TorchFunctionMode):
    # The meta device would do the same, but its first use imports more than a second of PyTorch.
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        return (
            kwargs["tensor"] if getattr(func, "__module__", "") == "torch.nn.init" else func(*args, **kwargs)
        )


def blank_model(architecture: Architecture) -> TRBA:
    with _WithoutInitialisation():
        return TRBA(architecture)
