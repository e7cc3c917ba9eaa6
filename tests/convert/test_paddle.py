"""PP-OCRv6 small's published weights, from rapidocr's copy of them."""

import dataclasses
import itertools
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import yaml
from PIL import Image, ImageDraw, ImageFont

from strcr import StrcrError
from strcr.config import ASCII, Config
from strcr.convert.loading import load_model
from strcr.convert.paddle import convert_paddle
from strcr.model.transfer import carry_over
from strcr.published import DETECTOR, RECOGNIZER

COPY = RECOGNIZER.rapidocr_copy()
LINE = "The quick brown fox jumps over the lazy dog, and 120 wizards pack my box with five dozen liquor jugs."

pytestmark = pytest.mark.skipif(not COPY, reason="needs the extra `dev`")


@pytest.fixture(scope="module")
def model():
    return convert_paddle(COPY)


def rendered(text):
    font = ImageFont.load_default(32)
    image = Image.new("RGB", (int(font.getlength(text)) + 16, 48), "lightyellow")
    ImageDraw.Draw(image).text((8, 4), text, "navy", font)
    return torch.tensor(np.asarray(image)).permute(2, 0, 1)[None]


@torch.no_grad()
def read(model, text):
    return model.charset.decode(model(rendered(text)).tokens.tolist())[0]


def test_a_long_line_is_read_as_onnx_runtime_reads_it(model):
    session = onnxruntime.InferenceSession(COPY)
    symbols = ["", *session.get_modelmeta().custom_metadata_map["character"].split("\n"), " "]
    path = session.run(None, {"x": (rendered(LINE).flip(1) / 127.5 - 1).numpy()})[0][0].argmax(1)
    assert len(LINE) > 100
    assert read(model, LINE) == "".join(symbols[best] for best, _ in itertools.groupby(path)) == LINE


def test_its_architecture_is_a_valid_setting_and_its_charset_can_change(model):
    architecture = model.architecture
    assert Config().replace(**dataclasses.asdict(architecture)).architecture == architecture
    assert len(architecture.charset) == 18_708  # the space is added, and the ideographic space is left out
    assert (
        read(carry_over(model, dataclasses.replace(architecture, charset=ASCII + "ஊ")), "Exit 42")
        == "Exit 42"
    )


def test_the_makers_folder_loads_whatever_its_tensors_are_named(model, tmp_path):
    theirs = onnx.load(COPY)
    characters = theirs.metadata_props.pop().value.split("\n")
    names = {stored.name: f"tensor{place}" for place, stored in enumerate(theirs.graph.initializer)}
    for stored in theirs.graph.initializer:
        stored.name = names[stored.name]
    for node in theirs.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    onnx.save(theirs, tmp_path / "inference.onnx")
    with pytest.raises(StrcrError, match=r"does not list its characters.*inference\.yml"):
        load_model(tmp_path)

    def list_characters(listed):
        text = yaml.safe_dump({"PostProcess": {"character_dict": listed}}, allow_unicode=True)
        (tmp_path / "inference.yml").write_text(text, "utf-8")

    list_characters(characters)
    loaded = load_model(tmp_path)
    assert loaded.architecture == model.architecture and not loaded.training
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    list_characters(characters[:9])
    with pytest.raises(StrcrError, match="18710 classes, but its characters need 11"):
        load_model(tmp_path)


def test_other_onnx_files_are_refused(tmp_path):
    with pytest.raises(StrcrError, match=r"not PaddleOCR's recognizer.*another network"):
        load_model(DETECTOR.rapidocr_copy())
    (tmp_path / "text.onnx").write_text("not a model")
    with pytest.raises(StrcrError, match="cannot be read"):
        load_model(tmp_path / "text.onnx")
    edited = onnx.load(COPY)
    next(node for node in edited.graph.node if node.op_type == "Erf").op_type = "Tanh"
    onnx.save(edited, tmp_path / "edited.onnx")
    with pytest.raises(StrcrError, match="computes something else"):
        load_model(tmp_path / "edited.onnx")


def test_once_converted_it_loads_without_onnx_or_the_hub(home):
    assert read(load_model("ppocr"), "Exit 42") == "Exit 42"
    code = (
        "import sys; from strcr.convert.loading import load_model; load_model('ppocr');"
        "assert not {'onnx', 'onnxruntime', 'huggingface_hub'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    (cached,) = home.rglob("*.safetensors")
    cached.write_bytes(b"damaged")
    assert read(load_model("ppocr"), "Exit 42") == "Exit 42"


def test_the_variable_comes_before_all_else(tmp_path, monkeypatch):
    (tmp_path / "mine.onnx").write_text("not a model")
    monkeypatch.setenv("STRCR_PPOCR", str(tmp_path / "mine.onnx"))
    with pytest.raises(StrcrError, match=r"mine\.onnx is not"):
        load_model("ppocr")


def test_a_missing_extra_is_told_with_both_remedies(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(StrcrError, match=r"onnx is not installed.*\[ppocr\].*start_from=pretrained"):
        load_model("ppocr")
