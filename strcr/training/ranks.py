"""The processes that train one run together. Alone, a process is rank 0 of 1 and all of this is free."""

import atexit
import datetime
import gc
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from strcr.errors import StrcrError
from strcr.hardware import Hardware, make_current

Result = TypeVar("Result")

# Ranks wait while one fills a cache or scores. A dead rank is noticed at once, by its closed connection.
PATIENCE = datetime.timedelta(hours=12)


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    @classmethod
    def launched(cls) -> "Ranks":
        """As torchrun has told this process."""
        if "LOCAL_RANK" not in os.environ:
            return cls()
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    def connect(self, device: str, precision: str) -> Hardware:
        """Meet the other ranks, and take this one's device."""
        if self.count == 1:
            return Hardware.choose(device, precision)
        if ":" in device:
            raise StrcrError("Each process takes a GPU of its own. Choose them with CUDA_VISIBLE_DEVICES.")
        own = f"cuda:{os.environ['LOCAL_RANK']}"
        make_current("cpu" if device == "cpu" else own)
        on_gpu = Hardware.choose(device).device.type == "cuda"
        hardware = Hardware.choose(own if on_gpu else "cpu", precision)
        if not distributed.is_initialized():
            # Flags and objects go over gloo, so that agreeing on them never waits for a GPU.
            distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=PATIENCE)
            # NCCL's graceful end would wait for an exchange that a failed rank never joins.
            abort = distributed.distributed_c10d._abort_process_group
            atexit.register(abort if on_gpu else distributed.destroy_process_group)
            # Runs first. A DDP module in a reference cycle would keep gloo's threads alive into Python's
            # shutdown, where one that needs the GIL aborts the process.
            atexit.register(gc.collect)
        return hardware

    @property
    def leads(self) -> bool:
        """Only the leader touches run folders, so machines need no shared disk."""
        return self.rank == 0

    @property
    def shard(self) -> slice:
        """This rank's rows of a global batch."""
        return slice(self.rank, None, self.count)

    def lead(self, work: Callable[[], Result]) -> Result:
        """The leader does the work, and every rank gets its result or its error."""
        if self.count == 1:
            return work()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome = [work()]
            except StrcrError as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
        if isinstance(outcome[0], StrcrError):
            raise outcome[0]
        return outcome[0]  # type: ignore[no-any-return]

    def gather(self, own: Result) -> list[Result]:
        everyone = [own] * self.count
        if self.count > 1:
            distributed.all_gather_object(everyone, own)
        return everyone

    def any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any rank has raised it."""
        counts = torch.tensor(flags, dtype=torch.float32)
        self.average([counts])
        return (counts > 0).tolist()

    def average(self, tensors: Sequence[Tensor]) -> None:
        """In place, in one exchange."""
        if self.count > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors]).div_(self.count)
            distributed.all_reduce(flat)
            parts = flat.split([tensor.numel() for tensor in tensors])
            torch._foreach_copy_(list(tensors), list(map(Tensor.view_as, parts, tensors)))
