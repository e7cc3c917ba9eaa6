"""The CPU's fast convolutions against nn.Conv2d."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode
from torch.nn import functional

from strcr.fast import accelerate, convolution, freeze, onednn, winograd
from strcr.fast.convolution import FrozenWinograd
from strcr.hardware import Hardware
from strcr.model.layers import ConvNorm
from strcr.model.trba.backbone import Backbone
from strcr.model.trba.sequence import BiLSTM
from strcr.presets import preset

FP32, BF16 = (Hardware(torch.device("cpu"), bf16) for bf16 in (False, True))
FORMATS = [
    pytest.param(
        hardware,
        id=str(hardware.dtype),
        marks=pytest.mark.skipif(
            not convolution.suits_winograd(torch.nn.Conv2d(256, 256, 3, padding=1), hardware.dtype),
            reason="this processor convolves directly",
        ),
    )
    for hardware in (FP32, BF16)
]


def error(values, expected):
    return float((values.detach().double() - expected.detach()).norm() / expected.detach().norm())


def with_gradients(convolve, features, weight, gradient):
    features, weight = features.detach().requires_grad_(), weight.detach().requires_grad_()
    outputs = convolve(features, weight)
    return outputs, *torch.autograd.grad(outputs, [features, weight], gradient.to(outputs.dtype))


def errors(dtype, count, height, width):
    """Of the outputs and both gradients, against float64."""
    torch.manual_seed(0)
    features, weight = torch.randn(count, 24, height, width).to(dtype), torch.randn(40, 24, 3, 3)
    gradient = torch.randn(count, 40, height, width).to(dtype)
    expected = with_gradients(
        lambda *inputs: functional.conv2d(*inputs, padding=1), features.double(), weight.double(), gradient
    )
    found = with_gradients(winograd.convolve, features, weight, gradient)
    assert [part.shape for part in found] == [part.shape for part in expected]
    return list(map(error, found, expected))


@pytest.mark.parametrize("hardware", FORMATS)
@settings(max_examples=15, deadline=None, derandomize=True)
@given(count=st.integers(1, 3), height=st.integers(1, 9), width=st.integers(1, 27))
def test_winograd_gives_the_outputs_and_gradients_of_conv2d(hardware, count, height, width):
    assert max(errors(hardware.dtype, count, height, width)) < (0.015 if hardware.bf16 else 5e-6)


@pytest.mark.parametrize("hardware", FORMATS)
def test_error_does_not_grow_with_the_number_of_chunks(hardware, monkeypatch):
    whole = errors(hardware.dtype, 101, 4, 6)
    monkeypatch.setattr(winograd, "CHUNK_BYTES", 1)
    assert errors(hardware.dtype, 101, 4, 6) == pytest.approx(whole, rel=0.1, abs=1e-6)


def deep_backbone(monkeypatch):
    """As deep as the paper's, but narrow, and with Winograd's algorithm in nearly every layer."""
    monkeypatch.setattr(convolution, "WINOGRAD_CHANNELS", dict.fromkeys(convolution.WINOGRAD_CHANNELS, 16))
    monkeypatch.setattr(convolution, "WINOGRAD_PIXELS", 0)
    monkeypatch.setattr(convolution, "WINOGRAD_WORK", 0)
    torch.manual_seed(0)
    backbone = Backbone(preset("paper", stem=(8, 8), channels=(8, 16, 32, 32)).architecture)
    images = torch.randn(4, 3, 32, 100).contiguous(memory_format=torch.channels_last)
    torch.optim.swa_utils.update_bn([images], backbone)
    return backbone.eval(), images


def frozen(module, hardware):
    return freeze(copy.deepcopy(module), hardware)


@pytest.mark.parametrize("hardware", FORMATS)
def test_through_a_whole_backbone_the_error_is_like_that_of_direct_convolution(hardware, monkeypatch):
    backbone, images = deep_backbone(monkeypatch)

    def results(model, images, bf16, read_frozen=False):
        with torch.autocast("cpu", enabled=bf16):
            features = model(images)
            read = frozen(model, hardware)(images) if read_frozen else features
        gradients = torch.autograd.grad(features.float().square().mean(), list(model.parameters()))
        return features, read, torch.cat([gradient.flatten() for gradient in gradients])

    exact = results(copy.deepcopy(backbone).double(), images.double(), False)
    direct = results(backbone, images, hardware.bf16)
    fast = results(accelerate(backbone, hardware), images, hardware.bf16, read_frozen=True)
    for ours, theirs, expected, fp32_limit in zip(fast, direct, exact, (1e-4, 1e-4, 1e-2), strict=True):
        assert not torch.equal(ours, theirs)
        assert error(ours, expected) < (2 * error(theirs, expected) if hardware.bf16 else fp32_limit)


@pytest.mark.parametrize("hardware", FORMATS)
@pytest.mark.parametrize("size", [(4, 26), (9, 11), (3, 5)])
@torch.inference_mode()
def test_frozen_layer_gives_a_crop_the_same_features_in_any_batch(hardware, size):
    torch.manual_seed(0)
    unit, features = ConvNorm(256, 256).eval(), torch.randn(5, 256, *size)
    unit[1].bias.normal_()
    fast = frozen(unit, hardware)
    assert isinstance(fast[0], FrozenWinograd)
    together = fast(features)
    assert error(together, unit(features)) < (0.01 if hardware.bf16 else 1e-5)
    features[3:] = torch.nan
    assert torch.equal(fast(features)[:3], together[:3])
    for count in (1, 2):  # to the bit where oneDNN's kernels sum in one order, which it does not promise
        assert error(fast(features[:count]), together[:count].double()) < (1e-3 if hardware.bf16 else 1e-5)


@pytest.mark.parametrize("hardware", FORMATS[1:])
@pytest.mark.parametrize("inputs", [32, 64])
@torch.inference_mode()
def test_bf16_lstm_gives_a_crop_the_same_columns_alone(hardware, inputs):
    torch.manual_seed(0)
    lstm, columns = frozen(BiLSTM(inputs, 32), hardware), torch.randn(3, 26, inputs).to(hardware.dtype)
    assert error(lstm(columns[:1]), lstm(columns)[:1].double()) < 1e-4


@pytest.mark.parametrize("hardware", [FP32, BF16], ids=["fp32", "bf16"])
@pytest.mark.parametrize("operator", ["_convolution_pointwise", "_linear_pointwise"])
def test_torch_without_a_private_operator_trains_and_reads_with_conv2d(
    hardware, operator, monkeypatch, request
):
    monkeypatch.setattr(torch.ops.mkldnn, operator, None)
    onednn.is_usable.cache_clear()
    request.addfinalizer(onednn.is_usable.cache_clear)
    torch.manual_seed(0)
    unit, features = accelerate(ConvNorm(256, 256).eval(), FP32), torch.randn(1, 256, 40, 40)
    assert unit[0](features).grad_fn.name() == "ConvolutionBackward0"
    fast, corner = frozen(unit, hardware), features[:, :, :4, :4]
    assert isinstance(fast[0], torch.nn.Conv2d)
    with hardware.autocast():
        read = fast(corner)
    assert error(read, unit(corner)) < (0.01 if hardware.bf16 else 1e-5)


@pytest.mark.parametrize("mode", [torch.device("meta"), FakeTensorMode()], ids=["meta", "fake"])
def test_tensors_without_values_use_conv2d(mode):
    with mode:
        outputs = convolution.AdaptiveConv2d(256, 256, 3, padding=1, bias=False)(torch.empty(64, 256, 4, 26))
    assert outputs.grad_fn.name() == "ConvolutionBackward0"
