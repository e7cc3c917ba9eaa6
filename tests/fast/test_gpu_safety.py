"""What can go wrong on a GPU, with stand-ins for the card."""

import types

import pytest
import torch
from graph_emulator import EmulatedGraph, emulated_graphs, fixed_steps
from tiny import TINY
from torch.testing import assert_close

from strcr import StrcrError, hardware, preset
from strcr.fast.gpu_reading import on_gpu
from strcr.hardware import Hardware
from strcr.presets import PRESETS
from strcr.training.learner import Loss

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def card(monkeypatch):
    def install(fault=None, capability=(8, 0), gigabytes=80):
        ones = torch.ones

        def ones_on_the_card(*shape, device):
            if fault:
                raise RuntimeError(f"{fault}\nSearch for cudaErrorNoKernelImageForDevice")
            return ones(*shape)

        monkeypatch.setattr(torch, "ones", ones_on_the_card)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        properties = types.SimpleNamespace(total_memory=gigabytes * 10**9)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)

    for name in ("_has_usable_gpu", "_fault_of"):  # without their caches
        monkeypatch.setattr(hardware, name, getattr(hardware, name).__wrapped__)
    return install


def test_a_card_that_torch_cannot_use_is_passed_over_or_refused(card, caplog):
    card(NO_KERNEL)
    assert Hardware.choose().device.type == "cpu" and not hardware.gpus()
    assert "Using the CPU" in caplog.text and NO_KERNEL in caplog.text and "Search" not in caplog.text
    assert preset() == PRESETS["quick"]
    with pytest.raises(StrcrError, match="cannot use cuda:0: CUDA error: no kernel"):
        Hardware.choose("cuda:0")


@pytest.mark.parametrize(
    ("capability", "gigabytes", "name"), [((9, 0), 80, "gpu"), ((7, 5), 24, "hour"), ((8, 6), 6, "hour")]
)
def test_the_default_preset_suits_the_card(card, capability, gigabytes, name):
    card(None, capability, gigabytes)
    assert preset() == PRESETS[name]
    assert preset(device="cpu") == PRESETS["quick"].replace(device="cpu")


def test_reading_works_under_newer_tf32_settings_and_restores_them():
    cudnn = torch.backends.cudnn
    before, cudnn.rnn.fp32_precision = cudnn.rnn.fp32_precision, "ieee"
    try:
        with on_gpu():
            assert cudnn.conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == ("tf32", "ieee")
    finally:
        cudnn.rnn.fp32_precision = before


def test_reading_leaves_the_older_tf32_settings_usable():
    def older():
        return torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()

    before = older()
    with pytest.raises(StrcrError, match="out of memory while reading"), on_gpu():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    assert older() == before


@pytest.mark.parametrize(
    "settings", [{}, {"consistency": False}, {"joint_batch": True, "mask_dropped": True}], ids=str
)
def test_replayed_steps_equal_eager_ones(settings, monkeypatch):
    monkeypatch.setattr(EmulatedGraph, "replays", 0)
    with emulated_graphs():
        replayed, eager = (fixed_steps(TINY.replace(launch=how, **settings)) for how in ("graphs", "eager"))
    assert EmulatedGraph.replays == 6
    assert_close(replayed, eager, atol=0, rtol=0)


def test_a_step_that_cannot_be_recorded_runs_eagerly(monkeypatch, caplog):
    forward = Loss.forward
    monkeypatch.setattr(
        Loss, "forward", lambda *given: terms if (terms := forward(*given))["loss"].item() else None
    )
    with emulated_graphs():
        tried, eager = (fixed_steps(TINY.replace(launch=how)) for how in ("graphs", "eager"))
    assert "without CUDA graphs" in caplog.text
    assert_close(tried, eager, atol=0, rtol=0)


def test_a_failed_compile_falls_back(monkeypatch, caplog):
    def broken(*_, **__):
        raise RuntimeError("Triton has no libcuda.so")

    monkeypatch.setattr(Hardware, "can_compile", lambda _: True)
    monkeypatch.setattr(torch, "compile", lambda *_, **__: broken)
    tried, eager = (fixed_steps(TINY.replace(launch=how)) for how in ("compiled", "eager"))
    assert "Compiling failed: Triton has no" in caplog.text and "CUDA graphs" not in caplog.text
    assert_close(tried, eager, atol=0, rtol=0)


def test_compiled_says_so_where_it_cannot_compile(caplog):
    fixed_steps(TINY.replace(launch="compiled", consistency=False))
    assert "launch=compiled needs" in caplog.text
