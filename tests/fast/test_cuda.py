"""The GPU against the CPU. Needs neither lmdb nor Jupyter."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from tiny import CPU, TINY, crops, lively_model, pixels
from torch.testing import assert_close

from strcr import Recognizer, StrcrError, load, preset, train
from strcr.augment.policies import STRONG_COLOUR, STRONG_GEOMETRY, WEAK, Draws, apply_draws, draw
from strcr.consistency.objective import objective
from strcr.consistency.online import Views
from strcr.consistency.target import TargetModel
from strcr.data.batches import Batch
from strcr.fast import accelerate
from strcr.hardware import Hardware
from strcr.training.learner import Learner

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]

DEVICE = "cuda"
FP32, BF16 = (Hardware(torch.device(DEVICE), bf16, fixed_shapes=True) for bf16 in (False, True))
LABELS = ["ab", "c", "bca", "a b"]


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("operation", [*WEAK, *STRONG_COLOUR, *STRONG_GEOMETRY], ids=lambda one: one.name)
def test_operation_matches_the_cpu(operation):
    batch, aspects = crops(16).contiguous(), torch.linspace(0.5, 8, 16)
    magnitudes = operation.draw(16, np.random.default_rng(0))
    view = operation.apply(batch.to(DEVICE), magnitudes.to(DEVICE), aspects.to(DEVICE))
    assert_close(view.cpu(), operation.apply(batch, magnitudes, aspects), atol=1, rtol=0)


@pytest.mark.parametrize("policy", ["weak", "strong"])
def test_a_seed_gives_the_cpus_views(policy):
    given = crops(64).byte(), torch.full((64,), 3.0), *draw(policy, 64, np.random.default_rng(0))
    here, there = (
        apply_draws(policy, images, aspects, Draws(*draws), fixed_shapes=images.is_cuda)
        for images, aspects, *draws in (given, [part.to(DEVICE) for part in given])
    )
    assert there.device.type == DEVICE and (there.cpu() - here).abs().mean() < 0.5


@torch.no_grad()
def test_spline_keeps_its_precision_under_bf16():
    rectifier, images = lively_model().rectifier, crops(2) / 255
    rectifier.points.bias += 0.1 * torch.arange(40).sin()
    expected = rectifier(images)
    with BF16.autocast():
        assert_close(rectifier.to(DEVICE)(images.to(DEVICE)).cpu(), expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("level", ["character", "sequence"])
def test_losses_and_gradients_match_the_cpu(level):
    def step(hardware):
        online, device = accelerate(lively_model(), hardware).train(), hardware.device
        tokens = torch.from_numpy(online.charset.encode(LABELS)).long().to(device)
        views = Views(crops(4, 1).to(device), tokens, crops(12).to(device), crops(12, 2).to(device))
        terms = objective(online, TargetModel(online, 0.9), views, TINY.replace(level=level))
        terms["loss"].backward()
        return terms | {"gradient": online.decoder.cell.weight_ih.grad}

    assert_close(step(FP32), step(CPU), atol=1e-3, rtol=1e-2, check_device=False)


@pytest.mark.parametrize(("hardware", "tolerance"), [(FP32, 1e-3), (BF16, 0.2)], ids=["fp32", "bf16"])
def test_reader_matches_the_cpu(hardware, tolerance):
    here, there = (Recognizer(lively_model(), one).inspect(pixels(12)) for one in (CPU, hardware))
    assert_close(there.logits[:, 0].cpu(), here.logits[:, 0], atol=tolerance, rtol=0)


def batch_for(learner, seed):
    tokens = learner.online.charset.encode(LABELS[seed % 4 :] + LABELS[: seed % 4])
    return Batch(pixels(4, seed), np.full(4, 3, np.float32), tokens, Counter())


@pytest.mark.parametrize("launch", ["graphs", "compiled"])
@pytest.mark.parametrize(
    "settings", [{}, {"consistency": False}, {"joint_batch": True, "mask_dropped": True}], ids=str
)
def test_recorded_steps_train_as_eager_ones(launch, settings, caplog):
    def trained(launch):
        config = TINY.replace(launch=launch, optimizer="adadelta", learning_rate=1, **settings)
        learner = Learner(config, FP32, lively_model())
        batches = [batch_for(learner, seed) for seed in range(4)]
        terms = [
            learner.step(n, batch, batch if config.consistency else None) for n, batch in enumerate(batches)
        ]
        start = lively_model().to(DEVICE).state_dict()
        moves = {
            name: (value - start[name]).flatten().float()
            for name, value in learner.online.state_dict().items()
        }
        return terms, torch.cat([moves[name] for name, _ in learner.online.named_parameters()]), moves

    (terms, move, moves), (eager_terms, eager_move, eager_moves) = trained(launch), trained("eager")
    assert_close((terms, moves), (eager_terms, eager_moves), atol=5e-3, rtol=2e-2)
    assert (move - eager_move).norm() < 0.05 * eager_move.norm()
    assert "without CUDA graphs" not in caplog.text


@pytest.mark.parametrize("hardware", [FP32, BF16], ids=["fp32", "bf16"])
@pytest.mark.parametrize("optimizer", ["adamw", "adadelta", "muon"])
def test_step_never_waits_for_the_gpu(hardware, optimizer, caplog):
    learner = Learner(
        preset("smoke", optimizer=optimizer, labeled_augment="strong", mask_dropped=True), hardware
    )
    batch = batch_for(learner, 0)
    learner.step(0, batch, batch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        terms = learner.step(1, batch, batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert terms["loss"].isfinite() and "without CUDA graphs" not in caplog.text


def test_reading_alone_equals_the_batched_one():
    recognizer = Recognizer(lively_model(), FP32)
    together, alone = recognizer.read(pixels(20)), [recognizer.read(image)[0] for image in pixels(20)]
    assert [word.text for word in alone] == [word.text for word in together]
    assert [word.confidence for word in alone] == pytest.approx([w.confidence for w in together], abs=1e-3)


def test_too_large_a_batch_names_its_setting():
    config = preset("paper", device=DEVICE, consistency=False, rendered_words=200, simulated_words=20)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(4e9 / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(StrcrError, match=r"Out of memory.*labeled_batch"):
            train(config.replace(labeled_batch=2000, launch="graphs"))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_share_a_run():
    run = train(preset("smoke", processes=2))
    assert run.manifest["hardware"].startswith("2 × ") and math.isfinite(run.metrics[-1]["loss"])


def test_paper_network_learns_in_bf16():
    learner = Learner(preset("paper", steps=20, labeled_augment="none"), BF16)
    batch = Batch(pixels(4), np.full(4, 3, np.float32), learner.online.charset.encode(LABELS), Counter())
    losses = [learner.step(step, batch, batch)["supervised"] for step in range(20)]
    assert losses[-1] < losses[0] / 2
    assert all(weight.dtype == torch.float32 for weight in learner.target.model.parameters())


@pytest.mark.parametrize("optimizer", ["adamw", "adadelta", "muon"])
def test_run_resumes_on_the_gpu_and_its_model_reads_on_the_cpu(optimizer):
    config = preset("smoke", device=DEVICE, optimizer=optimizer, warm_steps=2, steps=4, checkpoint_seconds=0)

    def stop(run):
        if run.metrics[-1]["step"] == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, on_log=stop)
    steps = []
    run = train(config, on_log=lambda run: steps.append(run.metrics[-1]["step"]))
    assert steps == [3, 4] and all(math.isfinite(line["loss"]) for line in run.metrics)
    assert 0 <= load(run, "cpu").read(Image.fromarray(pixels(1)[0]))[0].confidence <= 1
