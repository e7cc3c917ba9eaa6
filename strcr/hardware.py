"""The device, and the number format that is fastest on it."""

import functools
import importlib.util
import logging
import os
import platform
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from strcr.errors import StrcrError

LARGE_GPU_BYTES = 20 * 10**9

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    # A GPU masks what a CPU skips: with fixed shapes and no look at the results, a step can be recorded.
    fixed_shapes: bool = False

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        if device == "auto":
            device = "cuda" if _has_usable_gpu() else "cpu"
        kind, _, index = device.partition(":")
        if device != "cpu" and not (
            kind == "cuda" and (index or "0").isdigit() and int(index or 0) < torch.cuda.device_count()
        ):
            raise StrcrError(f"No device '{device}' here: PyTorch sees {torch.cuda.device_count()} GPUs.")
        if kind == "cuda" and (fault := _fault_of(device)):
            raise StrcrError(f"PyTorch {torch.__version__} cannot use {device}: {fault}")
        chosen = torch.device(device)
        bf16 = _has_native_bf16(chosen) if precision == "auto" else precision == "bf16"
        return cls(chosen, bf16, fixed_shapes=kind == "cuda")

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def upload(self, values: ArrayLike | Tensor) -> Tensor:
        """To the device. From pinned memory, the copy queues behind the GPU's work and the host goes on."""
        tensor = torch.as_tensor(values)
        if self.device.type == "cuda" and tensor.is_cpu:
            tensor = tensor.contiguous().pin_memory()
        return tensor.to(self.device, non_blocking=True)

    def free_bytes(self) -> int:
        return torch.cuda.mem_get_info(self.device)[0]

    @property
    def has_graphs(self) -> bool:
        return self.device.type == "cuda" and self.fixed_shapes

    @property
    def is_large_gpu(self) -> bool:
        """One for which preset `gpu` is a matter of minutes, and fits."""
        return (
            self.device.type == "cuda"
            and _has_native_bf16(self.device)
            and torch.cuda.get_device_properties(self.device).total_memory >= LARGE_GPU_BYTES
        )

    def can_compile(self) -> bool:
        """Triton needs a C compiler, Python's headers, and a card no older than Ampere."""
        has_tools = importlib.util.find_spec("triton") and any(map(shutil.which, ["gcc", "clang"]))
        has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
        return (
            self.device.type == "cuda" and _has_native_bf16(self.device) and bool(has_tools) and has_headers
        )

    def __str__(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = f"{platform.machine()} CPU, {torch.get_num_threads()} of {os.cpu_count()} threads"
        return f"{name}, {'bf16' if self.bf16 else 'fp32'}"


def is_out_of_memory(error: RuntimeError) -> bool:
    # Only PyTorch's own GPU allocator has a type for it.
    return any(sign in str(error) for sign in ("out of memory", "_ALLOC", "DefaultCPUAllocator"))


def make_current(device: str) -> None:
    """Before any kernel, or each process would take memory on the first GPU too."""
    if torch.cuda.is_available() and device in _counted_gpus():
        torch.cuda.set_device(device)


def gpus() -> list[str]:
    return _counted_gpus() if _has_usable_gpu() else []


def _counted_gpus() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


@functools.cache
def _has_usable_gpu() -> bool:
    if not torch.cuda.device_count():
        return False
    if fault := _fault_of("cuda"):
        log.warning("Using the CPU, since PyTorch %s cannot use the GPU: %s", torch.__version__, fault)
    return not fault


@functools.cache
def _fault_of(device: str) -> str | None:
    """PyTorch also counts cards that it has no kernels for, and those under too old a driver."""
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.nn.functional.conv2d(ones, ones).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def _has_native_bf16(device: torch.device) -> bool:
    # Emulated bf16 is slower than fp32.
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
