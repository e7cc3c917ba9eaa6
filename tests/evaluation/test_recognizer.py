import dataclasses
import math

import numpy as np
import pytest
import torch
from conftest import png
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from scenes import drawn
from tiny import CPU, END, TINY, crops, lively_model, pixels

import strcr
from strcr import Recognizer, hardware
from strcr.convert.loading import load_model
from strcr.data.crops import decode_all
from strcr.data.synth import render_words
from strcr.evaluation import recognizer as recognizer_module
from strcr.evaluation.spreadsheet import as_text
from strcr.model.file import save_model
from strcr.model.transfer import carry_over
from strcr.model.trba import TRBA


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer(lively_model(), CPU)


def texts(words):
    return [word.text for word in words]


def test_every_kind_of_input_reads_the_same(recognizer, tmp_path):
    stack = pixels(12)
    paths = [tmp_path / f"{number:02}.png" for number in range(12)]
    for path, image in zip(paths, stack, strict=True):
        path.write_bytes(png(image))
    expected = texts(recognizer.read(stack))
    assert len(set(expected)) > 2
    for images in (list(stack), map(Image.fromarray, stack), stack / 255, paths, tmp_path, [str(tmp_path)]):
        assert texts(recognizer.read(images)) == expected
    for one in (stack[3], Image.fromarray(stack[3]), paths[3], str(paths[3]), paths[3].read_bytes()):
        assert texts(recognizer.read(one)) == [expected[3]]
    assert [word.path for word in recognizer.read(tmp_path)] == list(map(str, paths))
    assert len(recognizer.read(stack[0, :, :, 0])) == 1 and recognizer.read([]) == []


def shipped_recognizer(turn_tall):
    model = load_model("pretrained")
    return Recognizer(carry_over(model, dataclasses.replace(model.architecture, turn_tall=turn_tall)), CPU)


@pytest.mark.parametrize("quarters", [1, 3])
def test_a_word_on_its_side_is_read_upright_if_the_model_says_so(quarters):
    turning, level = shipped_recognizer(True), render_words("synthetic", 3, 0, 30).images
    level = level[[word.confidence > 0.9 and len(word.text) > 3 for word in turning.read(level)]]
    expected, standing = texts(turning.read(level)), np.rot90(level, quarters, (1, 2))
    turning.batch_size = 7
    words, upright = turning.read_upright(decode_all([*standing, None], [""] * (len(level) + 1)))
    assert len(expected) > 8 and texts(words) == [*expected, ""] and words[-1].problem
    np.testing.assert_array_equal(upright[:-1], level)
    assert not set(texts(shipped_recognizer(False).read(standing))) & set(expected)


def test_a_tall_single_character_is_not_turned():
    font, images = ImageFont.load_default(40), []
    for character in "347AEFRT":
        images.append(Image.new("RGB", (32, 44), "white"))
        ImageDraw.Draw(images[-1]).text((16, 22), character, "black", font, anchor="mm")
    assert texts(shipped_recognizer(True).read(images)) == texts(shipped_recognizer(False).read(images))


def test_the_shortest_turned_reading_is_the_models_own():
    model, standing = load_model("pretrained"), drawn("MODERN").rotate(90, expand=True)
    assert texts(Recognizer(model, CPU).read(standing)) == ["MODERN"]
    model.constants["shortest_turned"] = 7
    assert texts(Recognizer(model, CPU).read(standing)) != ["MODERN"]


def test_a_bad_image_is_reported_and_the_rest_are_read(recognizer, tmp_path, caplog):
    (tmp_path / "bad.png").write_text("not an image")
    good = pixels(1)[0]
    words = recognizer.read([tmp_path / "bad.png", good, tmp_path / "absent.png", np.zeros(3), 7])
    assert [word.problem is None for word in words] == [False, True, False, False, False]
    assert (words[0].text, words[0].confidence, words[1].text) == ("", 0, recognizer.read(good)[0].text)
    assert "bad.png: corrupt image" in caplog.text and "images[3]" in caplog.text


@torch.no_grad()
def test_confidences_are_the_decoders_probabilities(recognizer):
    reading = lively_model()(crops(12))
    for row, word in enumerate(recognizer.read(pixels(12))):
        highest = reading.logits[row].softmax(1).amax(1).tolist()
        assert word.character_confidences == pytest.approx(highest[: len(word.text)], abs=1e-4)
        expected = float(reading.confidence[row]) if END in reading.tokens[row] else 0
        assert word.confidence == pytest.approx(expected, abs=1e-4)
        assert word.confidence <= math.prod(word.character_confidences)


def test_a_result_does_not_depend_on_the_batch(tmp_path):
    save_model(lively_model(), tmp_path / "model")
    loaded = Recognizer.load(tmp_path / "model", "cpu")
    for image, batched in zip(pixels(12), loaded.read(pixels(12)), strict=True):
        [alone] = loaded.read(image)
        assert alone.text == batched.text
        assert alone.character_confidences == pytest.approx(batched.character_confidences, abs=1e-4)


def test_auto_precision_is_bf16_only_for_a_large_network(tmp_path, monkeypatch):
    save_model(lively_model(), tmp_path / "model")
    monkeypatch.setattr(hardware, "_has_native_bf16", lambda device: True)
    monkeypatch.setattr(recognizer_module, "freeze", lambda model, hardware: model)
    assert not strcr.load(tmp_path / "model", "cpu").hardware.bf16
    assert strcr.load(tmp_path / "model", "cpu", "bf16").hardware.bf16
    monkeypatch.setattr(recognizer_module, "LARGE", 100)
    assert strcr.load(tmp_path / "model", "cpu").hardware.bf16


@torch.no_grad()
def test_crops_are_resized_to_the_models_own_size():
    torch.manual_seed(0)
    model = TRBA(TINY.replace(image_size="48x160").architecture).eval()
    image = Image.fromarray(pixels(1)[0])
    resized = torch.tensor(np.asarray(image.resize((160, 48)))).permute(2, 0, 1)
    [word] = Recognizer(model, CPU).read(image)
    expected = model(resized[None]).probabilities[0, : len(word.text)].tolist()
    assert expected and word.character_confidences == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "=1+1",
        " @x",
        "-5",
        "\t=1",
        "007",
        "1.50",
        "1E5",
        "3/4",
        "MAR1",
        "9 pm",
        "$5",
        "true",
        "1" * 16,
        "'tis",
    ],
)
def test_a_cell_that_a_spreadsheet_would_change_is_marked_as_text(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize(
    "text", ["", "Open", "7", "120", "0.3", "12A", "E1", "May", "東京", "a=b", "crops/1.png"]
)
def test_other_cells_stay_as_they_are(text):
    assert as_text(text) == text


@given(st.text("=+-@ a0.'\t"))
def test_a_marked_cell_gives_its_text_back(text):
    assert as_text(text).removeprefix("'") == text
    assert not as_text(text).lstrip().startswith(tuple("=+-@"))
