"""CUDA graphs: work of fixed shapes is recorded once, then replayed without Python or launch costs."""

import gc
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor

from strcr.hardware import is_out_of_memory
from strcr.model.network import Network, Reading
from strcr.model.trba.backbone import Backbone

Work = TypeVar("Work", bound=Callable[..., Any])

RECORDED_BATCH = 16  # crops; a larger batch keeps a GPU busy without a graph

log = logging.getLogger(__name__)
_one_reader = threading.Lock()  # a graph has one set of inputs and outputs


def recorded(work: Work, sample: tuple[Any, ...], device: torch.device) -> Work:
    """`work`, and its backward pass, as graphs. Each call overwrites the outputs of the call before."""
    gc.collect()  # the graphs of an earlier run sit in a reference cycle, and hold their memory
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


def compile_backbone(network: Network) -> None:
    """The LSTM and the decoder's loop would only break the compiled graph."""
    for module in network.modules():
        if isinstance(module, Backbone):
            module.compile(dynamic=False)


@contextmanager
def _exactly(tuned: bool) -> Iterator[None]:
    """TF32 rounds so coarsely that a reading would depend on the batch."""
    with _one_reader, torch.backends.cudnn.flags(enabled=True, benchmark=tuned, allow_tf32=False):
        yield


class GpuReader:
    """Reads with a frozen model. A small batch size that keeps coming is recorded."""

    def __init__(self, model: Network) -> None:
        self._model = model
        self._seen: Counter[int] = Counter()
        self._graphs: dict[int, Callable[[Tensor], tuple[Tensor, ...]]] = {}

    @torch.no_grad()
    def read(self, crops: Tensor) -> Reading:
        count = len(crops)
        self._seen[count] += 1
        # cuDNN keeps the first kernel it picks, so tune from the first call. Free widths are too many.
        small = count <= RECORDED_BATCH and not self._model.architecture.keep_shape
        with _exactly(tuned=small):
            if not small or self._seen[count] == 1:
                return self._model.forward(crops)
            if count not in self._graphs:
                self._graphs[count] = recorded(self._read_every_step, (crops.clone(),), crops.device)
            return Reading(*map(Tensor.clone, self._graphs[count](crops)))

    def read_briefly(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Never recorded."""
        with _exactly(tuned=False):
            return self._model.read_briefly(self._model.encode(crops))

    def _read_every_step(self, crops: Tensor) -> tuple[Tensor, ...]:
        reading = self._model.read(self._model.encode(crops), self._model.architecture.max_length + 1)
        return tuple(part for part in reading if part is not None)
