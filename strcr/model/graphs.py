"""CUDA graphs: work of fixed shapes is recorded once, then replayed without Python or launch costs."""

import gc
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import torch

Work = TypeVar("Work", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def recorded(work: Work, sample: tuple[Any, ...], device: torch.device) -> Work:
    """`work`, and its backward pass, as graphs. Each call overwrites the outputs of the call before."""
    gc.collect()  # the graphs of an earlier run sit in a reference cycle, and hold their memory
    tuned, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        with torch.cuda.device(device):
            return torch.cuda.make_graphed_callables(work, sample)  # type: ignore[return-value]
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        log.warning("Running without CUDA graphs, which is slower. Recording failed: %s", error)
        return work
    finally:
        torch.backends.cudnn.benchmark = tuned
