"""Reading on a GPU, with only what is safe inside another program: no CUDA graphs, and no TF32."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from strcr.errors import StrcrError
from strcr.hardware import is_out_of_memory

_one_reader = threading.RLock()  # the settings of precision are global


@contextmanager
def on_gpu() -> Iterator[None]:
    """TF32 rounds so coarsely that a reading would depend on the batch.

    These are PyTorch's newer settings. The older `allow_tf32` raises once a program has used them.
    """
    backends: Any = torch.backends  # its types lack these settings
    kinds = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul
    with _one_reader:
        before = [kind.fp32_precision for kind in kinds]
        try:
            for kind in kinds:
                kind.fp32_precision = "ieee"
            yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise StrcrError(
                "The GPU ran out of memory while reading. Free some, or read with device=cpu. "
                "A trained run is kept, and the same command then scores it."
            ) from None
        finally:
            for kind, precision in zip(kinds, before, strict=True):
                kind.fp32_precision = precision
