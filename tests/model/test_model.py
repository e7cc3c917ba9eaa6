import json
import math
import string
from collections import Counter

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from tiny import CPU, END, PAD, TINY, crops, lively_model, pixels, plain_decode, same
from torch.testing import assert_close

from strcr import Recognizer, StrcrError, load, preset
from strcr.charset import Charset
from strcr.convert.loading import load_model
from strcr.data.batches import Batch
from strcr.fast import accelerate
from strcr.hardware import Hardware
from strcr.model.file import save_model
from strcr.model.trba import TRBA
from strcr.model.trba.rectifier import Rectifier
from strcr.training.learner import Learner

ACROSS = np.linspace(-1, 1, 10)


def test_paper_network_has_the_papers_size_and_26_columns():
    with torch.device("meta"):
        model = TRBA(preset("paper").architecture)
        columns = model.backbone(torch.empty(2, 3, 32, 100))
    assert sum(weight.numel() for weight in model.parameters()) == 49_854_379
    assert columns.shape == (2, 26, 512)
    assert model.decoder.classifier.out_features == 99
    assert all(layer.bias is None for layer in model.modules() if isinstance(layer, torch.nn.Conv2d))


def test_paper_network_takes_a_training_step():
    config = preset("paper", device="cpu", labeled_batch=2, unlabeled_batch=2)
    learner = Learner(config, CPU)
    stem = next(learner.online.backbone.parameters())
    before = stem.detach().clone()
    batch = Batch(pixels(2), np.float32([3, 2]), learner.online.charset.encode(["Hi", "there"]), Counter())
    terms = learner.step(0, batch, batch)
    assert terms["supervised"].item() == pytest.approx(math.log(99), abs=1)
    assert terms["confident_ratio"] == 0 and "ctc" not in terms
    assert not torch.equal(stem, before)


def test_classes_are_in_the_authors_order():
    characters = " " + string.digits + string.ascii_lowercase + string.ascii_uppercase + string.punctuation
    charset = Charset(preset("paper").charset, 95)
    assert charset.encode([characters]).tolist() == [[*range(4, 99), END]]


def test_a_reading_without_an_end_keeps_its_last_character():
    assert Charset("abc", 2).decode([[4, 5, 6], [4, END, 6], [END, 4, 4]]) == ["abc", "a", ""]


def test_control_points_start_on_the_papers_slanted_band():
    model = TRBA(TINY.replace(rectifier_start="paper").architecture)
    model.initialise_kaiming()
    expected = np.stack([np.tile(ACROSS, 2), np.r_[np.linspace(0, -1, 10), np.linspace(1, 0, 10)]], 1)
    for points in model.rectifier.control_points(crops(2)).detach():
        np.testing.assert_allclose(points, expected, atol=1e-6)


def solve_spline(points):
    """Where each pixel centre samples: [32, 100, 2]."""
    anchors = np.array([(x, y) for y in (-1, 1) for x in ACROSS])

    def terms(at):
        radius = np.linalg.norm(at[:, None] - anchors, axis=2)
        return np.c_[np.ones(len(at)), at, radius**2 * np.log(np.where(radius > 0, radius, 1))]

    system = np.r_[terms(anchors), np.c_[np.zeros((3, 3)), terms(anchors)[:, :3].T]]
    coefficients = np.linalg.solve(system, np.r_[points, np.zeros((3, 2))])
    centres = np.array([((x + 0.5) / 50 - 1, (y + 0.5) / 16 - 1) for y in range(32) for x in range(100)])
    return (terms(centres) @ coefficients).reshape(32, 100, 2)


@pytest.mark.parametrize("bf16", [False, True])
def test_rectifier_samples_where_the_thin_plate_spline_says(bf16):
    points = np.array([(x, 0.7 * y + 0.4 * np.sin(3 * x)) for y in (-1, 1) for x in ACROSS])
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)
    rectifier = Rectifier(TINY.architecture, {}).eval().requires_grad_(False)
    rectifier.points.bias.copy_(torch.from_numpy(points).flatten())
    # Each pixel holds its own position, so the output shows where it was sampled.
    y, x = np.mgrid[:32, :100]
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        sampled = rectifier(torch.tensor(np.stack([x, y, x])[None], dtype=torch.float32))[0, :2]
    expected = (solve_spline(points).clip(-1, 1) + 1) / 2 * (99, 31)
    np.testing.assert_allclose(sampled.permute(1, 2, 0), expected, atol=0.005)


def test_crops_reach_the_network_scaled_to_plus_minus_one():
    model, seen = TRBA(TINY.replace(rectifier_width=0).architecture), []
    model.backbone.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model.encode(crops(2).byte())
    assert_close(seen[0], (crops(2) / 255 - 0.5) / 0.5)


@pytest.mark.parametrize("fast", [False, True])
def test_teacher_forcing_matches_plain_steps_in_values_and_gradients(fast):
    decoder = (accelerate(lively_model(), CPU) if fast else lively_model()).decoder
    columns = torch.randn(5, 26, 16, generator=torch.Generator().manual_seed(0), requires_grad=True)
    words = [[5, 6, END], [END], [7, 4, 5, 5, 6, END], [6, 6, END], [5, END]]
    tokens = torch.tensor([word + [PAD] * (7 - len(word)) for word in words])
    decoding = decoder.follow(columns, tokens, tokens != PAD)
    logits = decoder.classify(decoding.states)
    total = expected_total = 0
    for row, word in enumerate(words):
        expected, glimpses, _ = plain_decode(decoder, columns[row], len(word), fed=word)
        assert_close(logits[row, : len(word)], expected)
        assert_close(decoding.glimpses[row, : len(word)], glimpses)
        total, expected_total = total + logits[row, : len(word)].sum(), expected_total + expected.sum()
    inputs = [columns, decoder.cell.weight_ih, decoder.embedding.weight, decoder.key.weight]
    assert_close(
        torch.autograd.grad(total, inputs), torch.autograd.grad(expected_total, inputs), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("fast", [False, True])
@torch.no_grad()
def test_greedy_reading_matches_plain_steps(fast):
    model = accelerate(lively_model(), CPU) if fast else lively_model()
    reading = model(crops(12))
    for row, columns in enumerate(model.encode(crops(12))):
        logits, _, tokens = plain_decode(model.decoder, columns, TINY.max_length + 1)
        assert reading.tokens[row][reading.steps[row]].tolist() == tokens
        assert_close(reading.logits[row, : len(tokens)], logits)
        assert_close(reading.confidence[row], logits.softmax(1).amax(1).prod())
        assert_close(reading.attention[row, : len(tokens)].sum(1), torch.ones(len(tokens)))


@pytest.mark.parametrize(("end_bias", "steps"), [(100, 1), (-100, 26)])
@torch.no_grad()
def test_reading_stops_at_the_end_token_or_after_26_steps(end_bias, steps):
    model = accelerate(TRBA(TINY.replace(max_length=25).architecture).eval(), CPU)
    model.decoder.classifier.bias[END] = end_bias
    assert model(crops(2)).tokens.shape == (2, steps)


@torch.no_grad()
def test_frozen_reader_reads_as_the_plain_model_and_leaves_it_alone():
    model = lively_model()
    expected = model(crops(12))
    recognizer = Recognizer(model.train(), CPU)
    recognizer.batch_size = 5
    words = recognizer.read(map(Image.fromarray, pixels(12)))
    assert [word.text for word in words] == model.charset.decode(expected.tokens.tolist())
    assert [word.confidence for word in words] == pytest.approx(
        (expected.confidence * (expected.tokens == END).any(1)).tolist(), rel=1e-3
    )
    assert model.training and same(model.state_dict(), lively_model().state_dict())


@torch.no_grad()
def test_bf16_reader_stays_near_the_plain_model():
    model = lively_model()
    reading = Recognizer(model, Hardware(CPU.device, bf16=True)).inspect(pixels(12))
    assert reading.logits.dtype == torch.float32
    assert_close(reading.logits[:, 0], model(crops(12)).logits[:, 0], atol=0.15, rtol=0)


def test_model_file_alone_restores_weights_architecture_and_charset(tmp_path):
    model = accelerate(TRBA(TINY.replace(charset="жё字 ", max_length=9, lstm_layers=2).architecture), CPU)
    model.encode(crops(3))  # moves the BatchNorm statistics
    save_model(model, tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    assert loaded.architecture == model.architecture and not loaded.training
    assert same(loaded.state_dict(), model.state_dict())
    assert_close(accelerate(loaded, CPU)(crops(3)).logits, model.eval()(crops(3)).logits)


@pytest.mark.parametrize("kind", ["text", "cut", "foreign", "newer", "absent"])
def test_unusable_model_file_is_named_in_the_error(tmp_path, kind):
    path = tmp_path / "model.safetensors"
    if kind == "text":
        path.write_text("not a model")
    elif kind == "cut":
        save_model(lively_model(), path)
        path.write_bytes(path.read_bytes()[:-100])
    elif kind != "absent":
        header = {"strcr": json.dumps({"format": 999})} if kind == "newer" else None
        safetensors.torch.save_file({"weight": torch.zeros(1)}, path, header)
    with pytest.raises(StrcrError, match=r"model\.safetensors"):
        load(path)
