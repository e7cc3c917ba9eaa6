"""CUDA graphs: work of fixed shapes is recorded once, then replayed without Python or launch costs."""

import gc
import logging
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from strcr.hardware import is_out_of_memory
from strcr.model.network import Network
from strcr.model.trba.backbone import Backbone

log = logging.getLogger(__name__)


def recorded(work: nn.Module, sample: tuple[Any, ...], device: torch.device) -> nn.Module:
    """`work`, and its backward pass, as graphs. Each call overwrites the outputs of the call before."""
    # An earlier run's graphs sit in a reference cycle. Freed later, they could take cuBLAS's workspace from
    # these ones (pytorch#193402).
    gc.collect()
    torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)  # graphs have their own
    tuned, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        # A failed recording would leave its own stream as the current one.
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.current_stream(device)):
            torch.cuda.graph.default_capture_stream = torch.cuda.Stream()  # torch 2.11 keeps one for all GPUs
            return torch.cuda.make_graphed_callables(work, sample)  # type: ignore[return-value]
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        log.warning(
            "Running without CUDA graphs, which is slower. Recording failed: %s", error.__context__ or error
        )
        return work
    finally:
        torch.backends.cudnn.benchmark = tuned


def compile_backbones(loss: nn.Module, sample: tuple[Any, ...], networks: Iterable[Network]) -> None:
    """The LSTM and the decoder's loop would only break the compiled graph."""
    backbones = [part for network in networks for part in network.modules() if isinstance(part, Backbone)]
    for backbone in backbones:
        backbone.compile(dynamic=False)
    try:  # compiling happens in the first pass each way
        loss(*sample)["loss"].backward()
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        log.warning("Running without compiling, which is slower. Compiling failed: %s", error)
        for backbone in backbones:
            backbone._compiled_call_impl = None  # nothing public undoes `compile`
    loss.zero_grad()
