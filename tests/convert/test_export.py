import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import png
from tiny import CPU, END, TINY, lively_model, pixels

import strcr
from strcr import Recognizer, StrcrError
from strcr.cli import main
from strcr.convert.loading import load_model
from strcr.data.crops import chunks, decode_all
from strcr.data.stored import open_set
from strcr.model.file import save_model
from strcr.model.trba import TRBA

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

from strcr.convert.export import export_onnx  # noqa: E402 - it needs both

REAL_DATA = os.environ.get("STRCR_REAL_DATA")


def exported(model, folder):
    export_onnx(model, folder / "model.onnx")
    return onnxruntime.InferenceSession(folder / "model.onnx")


def assert_reads_alike(session, recognizer, images):
    tokens, probabilities, confidence = session.run(None, {"images": images})
    words = recognizer.read(images)
    assert recognizer.model.charset.decode(tokens.tolist()) == [word.text for word in words]
    assert confidence == pytest.approx([word.confidence for word in words], abs=2e-3)
    for row, word in zip(probabilities, words, strict=True):
        assert row[: len(word.text)] == pytest.approx(word.character_confidences, abs=2e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rectifier_width": 0},
        {"normalisation": "ink", "rectifier_start": "ink"},
        {"normalisation": "ink", "rectifier_start": "ink", "rectifier_width": 0, "image_size": "50x67"},
        {"image_size": "48x130", "stem_stride": 1, "lstm_layers": 2, "charset": "ж字"},
    ],
)
def test_onnx_runtime_reads_as_torch_does_at_any_batch_size(settings, tmp_path):
    config = TINY.replace(**settings)
    torch.manual_seed(0)
    model = TRBA(config.architecture).eval() if settings else lively_model()
    if config.rectifier_width:
        model.rectifier.points.weight.data.normal_(0, 0.05)
    session, recognizer = exported(model, tmp_path), Recognizer(model, CPU)
    images = decode_all(list(pixels(12)), [""] * 12, config.image_size).images
    for count in (1, 12):
        assert_reads_alike(session, recognizer, images[:count])
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    metadata = session.get_modelmeta().custom_metadata_map
    assert (metadata["format"], metadata["charset"]) == ("1", config.charset)
    assert tuple(json.loads(metadata["image_size"])) == config.image_size
    assert json.loads(metadata["special_tokens"]).index("end") == END
    assert json.loads(metadata["turn_tall"]) == config.turn_tall


def test_the_decoder_stops_when_every_word_has_ended(tmp_path):
    model = lively_model()
    session = exported(model, tmp_path)
    for image, word in zip(pixels(12), Recognizer(model, CPU).read(pixels(12)), strict=True):
        steps = session.run(["tokens"], {"images": image[None]})[0].shape[1]
        assert steps == min(len(word.text), TINY.max_length) + 1


def test_a_graph_that_differs_from_torch_is_not_written(tmp_path):
    model = lively_model()
    model.sequence.register_forward_hook(lambda module, given, columns: -columns)
    with pytest.raises(StrcrError, match="differ"):
        export_onnx(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_is_quiet_and_never_overwrites_unasked(tmp_path, capfd, monkeypatch):
    save_model(lively_model(), tmp_path / "model")
    out = tmp_path / "model.onnx"
    out.write_text("mine")
    command = ["export", "--model", str(tmp_path / "model"), str(out)]
    assert main(command) == 1
    assert "--overwrite" in capfd.readouterr().err and out.read_text() == "mine"
    assert main([*command, "--overwrite"]) == 0
    printed = capfd.readouterr()
    assert (len(printed.out.splitlines()), printed.err) == (1, "")
    assert {path.name for path in tmp_path.iterdir()} == {"model", "model.onnx"}
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main([*command, "--overwrite"]) == 1
    assert "strcr[export]" in capfd.readouterr().err


def test_the_documented_example_runs_without_torch(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/reading.md").read_text(encoding="utf-8")
    [example] = [code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "onnxruntime" in code]
    model = lively_model()
    export_onnx(model, tmp_path / "model.onnx")
    recognizer = Recognizer(model, CPU)
    image = next(image for image in pixels(12).repeat(2, 2) if recognizer.read(image)[0].text.strip())
    (tmp_path / "sign.jpg").write_bytes(png(image))
    program = f"import sys; sys.modules.update(torch=None, strcr=None)\n{example}"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    text, confidence = printed.rsplit(" ", 1)
    [word] = recognizer.read(image)
    assert (text, float(confidence)) == (word.text, pytest.approx(word.confidence, abs=1e-3))


@pytest.mark.real_data
@pytest.mark.skipif(not REAL_DATA, reason="STRCR_REAL_DATA is not set")
def test_onnx_runtime_gives_the_same_strings_on_the_real_test_crops(tmp_path):
    config = strcr.preset("quick", data=REAL_DATA, rendered_words=20_000, warm_steps=0, validations=1)
    config = config.replace(consistency=False, steps=350, labeled_batch=48, learning_rate=5e-3)
    run = strcr.train(config)
    session, recognizer = exported(load_model(run), tmp_path), Recognizer.load(run, "cpu")
    texts, margins = [], []
    for crops in chunks(open_set(Path(REAL_DATA) / "test")):
        for images in np.array_split(crops.images, 8):
            reading = recognizer.inspect(images)
            tokens = session.run(["tokens"], {"images": images})[0]
            texts += zip(
                *(recognizer.model.charset.decode(t.tolist()) for t in (tokens, reading.tokens)), strict=True
            )
            best, second = reading.logits.topk(2).values.unbind(2)
            margins += (best - second).masked_fill(~reading.steps, 1).amin(1).tolist()
    assert len(texts) == 7672 and len(set(texts)) > 500
    # Only a tie within fp32 rounding may go either way.
    assert all(ours == theirs or margin < 1e-4 for (ours, theirs), margin in zip(texts, margins, strict=True))
