"""A TRBA that keeps the shape of crops, and its place in a line."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from tiny import CPU
from torch.testing import assert_close

from strcr import Recognizer, StrcrError
from strcr.charset import START
from strcr.convert.export import export_onnx
from strcr.fast import accelerate
from strcr.hints import Hints
from strcr.model.kinds import new_network
from strcr.portable import Reader
from strcr.presets import preset

SMALL = preset("base", charset="abc", max_length=6, stem=4, channels=(4, 4, 8, 8), hidden=16)


def drawn(text, margin=4):
    image = Image.new("RGB", (14 * len(text) + 8, 24 + 2 * margin), "wheat")
    ImageDraw.Draw(image).text((4, margin - 3), text, "navy", font_size=24)
    return image


@pytest.fixture(scope="module")
def network():
    return new_network(SMALL.architecture, kaiming=True).eval()


@settings(derandomize=True, deadline=None)
@given(st.floats(0.001, 400), st.floats(1, 2))
def test_a_wider_crop_is_never_narrower_and_none_is_padded(network, aspect, factor):
    widths = network.widths
    width = widths.width(aspect, 32)
    assert widths.padding(width) == 0 and width <= widths.width(aspect * factor, 32)


def test_the_rectifier_enlarges_a_loose_word_and_shows_its_points(network):
    crop = torch.tensor(np.array(drawn("abcabc", margin=20).resize((96, 32)))).permute(2, 0, 1)[None]
    points, rectified = network.rectify(crop)

    def inked_rows(image):
        return int((image[0, 0] < 128).any(1).sum())

    assert points.shape == (1, 2, 10, 2) and (points[0, 0, :, 1] < points[0, 1, :, 1]).all()
    assert inked_rows(rectified) > 1.5 * inked_rows(crop)
    images = network.normalise(crop)
    shown = network.rectifier.warp(images, network.rectifier.control_points(images))
    assert (shown - network.rectifier(images)).abs().mean() < 0.02


def test_a_learnt_rectifier_is_refused():
    with pytest.raises(StrcrError, match="rectifier_width=0"):
        new_network(SMALL.replace(rectifier_width=2).architecture)


def test_attention_moves_along_columns_that_are_all_alike(network):
    attention = network.read(torch.ones(1, 200, 16)).attention[0]
    assert attention.argmax(1).diff().ge(2).all() and attention[-1].argmax() < 30


def test_the_fast_decoder_and_single_steps_keep_the_place_too(network):
    columns = 3 * torch.randn(3, 20, 16, generator=torch.Generator().manual_seed(0))
    plain, fast = network.read(columns), accelerate(copy.deepcopy(network), CPU).read(columns)
    assert_close(fast.logits[fast.steps], plain.logits[plain.steps])
    tokens, memory = torch.full((3,), START), torch.zeros(3, network.memory_width)
    for step in range(3):
        log_probabilities, memory = network.step(columns, tokens, memory)
        assert_close(log_probabilities, plain.logits[:, step].log_softmax(1))
        tokens = plain.tokens[:, step]


def test_an_export_reads_every_width_alike_and_by_hints(network, tmp_path):
    hinted = copy.deepcopy(network)
    hinted.hints = Hints("[ab]{1,4}c")
    export_onnx(hinted, tmp_path / "lines.onnx")
    images = [drawn("a"), drawn("abc"), drawn("abc cab " * 9), drawn("abc").resize((3, 200))]
    ours, theirs = Recognizer(hinted, CPU).read(images), Reader(tmp_path / "lines.onnx").read(images)
    assert [word.text for word in theirs] == [word.text for word in ours]
    assert [word.confidence for word in theirs] == pytest.approx([w.confidence for w in ours], abs=1e-4)
