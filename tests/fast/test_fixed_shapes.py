"""The path that a GPU takes, checked without one: it is the same function, and it can be recorded."""

import contextlib
import dataclasses
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import CPU, END, PAD, TINY, crops, lively_model, pixels
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from strcr.augment.policies import apply_draws, draw
from strcr.data.batches import Batch
from strcr.fast import accelerate
from strcr.fast.ctc import DeviceCTCLoss
from strcr.hardware import Hardware
from strcr.training import feed
from strcr.training.learner import Learner, Loss

FIXED = dataclasses.replace(CPU, fixed_shapes=True)
META = Hardware(torch.device("meta"), bf16=False, fixed_shapes=True)
VARIANTS = [
    {},
    {"consistency": False},
    {"level": "sequence"},
    {"projection": False, "consistency_loss": "ce"},
    {"consistency_loss": "mse", "alignment_form": "scatter"},
    {"labeled_augment": "weak", "target_augment": "none"},
    {"joint_batch": True},
    {"joint_batch": True, "mask_dropped": True},
]


def batch_of(model, labels=("ab", "c", "bca", "a b"), seed=0):
    aspects = np.linspace(1, 5, 12, dtype=np.float32)
    return Batch(pixels(12, seed), aspects, model.charset.encode(labels * 3), Counter())


@pytest.mark.parametrize("policy", ["none", "weak", "strong"])
def test_views_are_the_same(policy):
    given = (
        policy,
        crops(200).byte(),
        torch.linspace(0.5, 8, 200),
        draw(policy, 200, np.random.default_rng(0)),
    )
    assert torch.equal(apply_draws(*given, fixed_shapes=True), apply_draws(*given))


@given(
    st.lists(st.lists(st.integers(4, 6), min_size=1, max_size=6), min_size=1, max_size=4), st.integers(1, 9)
)
def test_ctc_and_its_gradient_equal_pytorchs(words, columns):
    tokens = torch.tensor([[*word, END] + [PAD] * (6 - len(word)) for word in words])
    lengths = torch.tensor(list(map(len, words)))
    logits = 3 * torch.randn(len(words), columns, 7, generator=torch.Generator().manual_seed(columns))
    logits.requires_grad_()
    losses = [
        kind(PAD, "sum", zero_infinity=True)(
            logits.log_softmax(2).transpose(0, 1), tokens, torch.full_like(lengths, columns), lengths
        )
        / lengths.sum()
        for kind in (DeviceCTCLoss, torch.nn.CTCLoss)
    ]
    assert_close(*([loss, *torch.autograd.grad(loss, logits)] for loss in losses), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_losses_and_all_gradients_equal_the_plain_paths(settings):
    threshold = lively_model()(crops(12)).confidence.quantile(0.4).item()
    config = TINY.replace(threshold=threshold, **settings)

    def outcome(hardware):
        learner = Learner(config, hardware, lively_model())
        batch = batch_of(learner.online)
        inputs = learner.inputs(0, batch, batch if config.consistency else None)
        terms = Loss(learner.online, learner.target, config, hardware)(*inputs)
        terms["loss"].backward()
        return terms | {name: w.grad for name, w in learner.online.named_parameters() if w.requires_grad}

    fixed, plain = outcome(FIXED), outcome(CPU)
    assert 0 < plain.get("confident_ratio", 0.5) < 1 and plain.get("alignment", 1) > 0
    assert all(gradient is not None for gradient in fixed.values()), "DDP and graphs need every gradient"
    assert_close(fixed, plain, atol=2e-4, rtol=1e-3)


class Spy(TorchDispatchMode):
    """Notes each operation's shapes, and any that takes or gives data on the host."""

    def __init__(self):
        super().__init__()
        self.trace, self.on_host = [], set()

    def __torch_dispatch__(self, function, _, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        tensors = [leaf for leaf in tree_leaves([arguments, options, result]) if torch.is_tensor(leaf)]
        self.trace.append((function, [tensor.shape for tensor in tensors]))
        if any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            self.on_host.add(str(function))
        return result


@pytest.mark.parametrize(
    "settings",
    [
        {
            "optimizer": "muon",
            "joint_batch": True,
            "mask_dropped": True,
            "normalisation": "ink",
            "rectifier_start": "ink",
        },
        {"level": "sequence", "consistency_loss": "ce", "alignment_form": "scatter", "optimizer": "adadelta"},
        {"consistency": False},
    ],
    ids=str,
)
def test_step_never_reads_the_device_and_holds_no_stray_tensor(settings, monkeypatch):
    # Reading a meta tensor raises. Fused kernels do not take them, so plain ones stand in.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())  # knows no meta
    clip = torch.nn.utils.clip_grad_norm_
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *given, foreach: clip(*given))
    adamw = torch.optim.AdamW
    monkeypatch.setattr(
        torch.optim, "AdamW", lambda *given, fused, **rest: adamw(*given, foreach=True, **rest)
    )
    config = TINY.replace(max_length=3, image_size=(32, 32), **settings)
    learner = Learner(config, META)
    batch = batch_of(learner.online)._replace(images=pixels(12)[:, :, :32].copy())
    inputs = learner.inputs(0, batch, batch if config.consistency else None)
    monkeypatch.setattr(learner, "inputs", lambda *_: inputs)
    with Spy() as spy:
        terms = learner.step(0, batch, batch)
    assert all(term.is_meta for term in terms.values()) and len(spy.trace) > 100
    assert not spy.on_host


def test_steps_on_other_words_run_the_very_same_operations():
    learner, traces = Learner(TINY.replace(joint_batch=True, mask_dropped=True), FIXED, lively_model()), []
    for step, labels in enumerate([("a",) * 4, ("a",) * 4, ("abcabc", "b", "cc", "a b")]):
        batch = batch_of(learner.online, labels, step)
        inputs = learner.inputs(step, batch, batch)
        with Spy() as spy:
            Loss(learner.online, learner.target, learner.config, FIXED)(*inputs)["loss"].backward()
        learner.online.zero_grad()
        traces.append(spy.trace)
    assert traces[1] == traces[2]


def test_backbone_compiles_as_one_graph():
    backbone, images = accelerate(lively_model(), META).backbone.train(), crops(2).to("meta")
    assert torch.compile(backbone, fullgraph=True, backend="eager")(images).shape == (2, 26, 16)


@pytest.mark.parametrize(("free", "moves"), [(10**9, True), (10**5, False)])
def test_crops_move_to_the_device_if_they_fit(free, moves, monkeypatch):
    monkeypatch.setattr(Hardware, "free_bytes", lambda _: free)
    monkeypatch.setattr(feed, "UPLOAD_CROPS", 5)
    cache, rows = feed.DeviceCache(pixels(12), CPU), np.array([11, 0, 5])
    gathered = [cache(rows) for _ in range(3)]
    assert all(np.array_equal(images, pixels(12)[rows]) for images in gathered)
    assert list(map(torch.is_tensor, gathered)) == [False, moves, moves]
