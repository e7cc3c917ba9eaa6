"""The published PP-OCR as a model: in Python, in the views and exported."""

import pytest
from PIL import Image, ImageDraw, ImageFont
from tiny import CPU

from strcr import Recognizer
from strcr.cli import main
from strcr.data.crops import decode_all
from strcr.portable import Reader
from strcr.portable.words import NO_FIT
from strcr.published import RECOGNIZER
from strcr.workbench.views.inspection import attention, inspect, reading_steps

COPY = RECOGNIZER.rapidocr_copy()
LINE = "The quick brown fox jumps over the lazy dog, and 120 wizards pack my box with five dozen liquor jugs."
TEXTS = [LINE, "AB-1234", "6", "Restaurant"]
PATTERN = r"[A-Z]{2}\d{4}"

pytestmark = pytest.mark.skipif(not COPY, reason="needs the extra `dev`")


def rendered(text):
    font = ImageFont.load_default(24)
    image = Image.new("RGB", (int(font.getlength(text)) + 12, 36), "lightyellow")
    ImageDraw.Draw(image).text((6, 3), text, "navy", font)
    return image


def assert_alike(words, expected):
    assert [(word.text, word.problem) for word in words] == [(word.text, word.problem) for word in expected]
    assert [word.confidence for word in words] == pytest.approx(
        [word.confidence for word in expected], abs=1e-3
    )


def test_paddles_own_file_reads_lines_and_words_on_their_side():
    recognizer, images = Recognizer.load(COPY, CPU.device.type), [rendered(text) for text in TEXTS]
    assert [word.text for word in recognizer.read(images)] == TEXTS
    assert recognizer.read(images[3].rotate(90, expand=True))[0].text == TEXTS[3]
    crops = decode_all(images, TEXTS)
    assert [each.text for each in inspect(recognizer, crops)] == TEXTS
    assert reading_steps(recognizer, crops).axes and attention(recognizer, crops, count=2).axes


def test_the_export_reads_alike_at_any_width_with_and_without_hints(tmp_path):
    pytest.importorskip("onnxscript")
    path, images = tmp_path / "model.onnx", [rendered(text) for text in [*TEXTS, "AB-1234"]]
    assert main(["export", "--model", "ppocr", str(path), "--pattern", PATTERN]) == 0
    hinted = Recognizer.load("ppocr", "cpu", pattern=PATTERN).read(images)
    assert (hinted[1].text, hinted[3].problem) == ("AB1234", NO_FIT)
    assert_alike(Reader(path).read(images), hinted)
    free = Recognizer.load("ppocr", "cpu").read(images)
    assert_alike(Reader(path, own_hints=False).read(images), free)
    assert_alike(Recognizer.load(path, own_hints=False).read(images), free)
