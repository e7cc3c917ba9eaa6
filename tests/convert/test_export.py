import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import write_lmdb
from PIL import Image
from scenes import drawn, scene
from tiny import CPU, END, TINY, lively_model, pixels

from strcr import Recognizer, StrcrError
from strcr.cli import main
from strcr.convert import export
from strcr.convert.loading import load_model
from strcr.data.crops import chunks, decode_all
from strcr.data.stored import open_set
from strcr.model.file import save_model
from strcr.model.network import Network
from strcr.model.trba import TRBA

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

REAL_DATA = os.environ.get("STRCR_REAL_DATA")
FORMAT_1 = Path(__file__).parents[1] / "stored/onnx_format1/model.onnx"


# An export takes many seconds, so the tests share three.
@pytest.fixture(scope="module")
def lively(tmp_path_factory):
    """The export of `lively_model()`, by the command in a process of its own, over an older file."""
    folder = tmp_path_factory.mktemp("lively")
    save_model(lively_model(), folder / "model")
    (folder / "model.onnx").write_text("older")
    command = [sys.executable, "-m", "strcr", "export", "--model", "model", "model.onnx", "--overwrite"]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    (folder / "printed.txt").write_text(printed.stdout + printed.stderr)
    return folder / "model.onnx"


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    export.export_onnx(load_model("pretrained"), path := tmp_path_factory.mktemp("shipped") / "model.onnx")
    return path


def assert_reads_alike(session, recognizer, images):
    tokens, probabilities, confidence = session.run(None, {"images": images})
    words = recognizer.read(images)
    assert recognizer.model.charset.decode(tokens.tolist()) == [word.text for word in words]
    assert confidence == pytest.approx(recognizer.backend(images).confidence, abs=2e-3)
    for row, word in zip(probabilities, words, strict=True):
        assert row[: len(word.text)] == pytest.approx(word.character_confidences, abs=2e-3)


def assert_exported(model, path):
    architecture = model.architecture
    session, recognizer = onnxruntime.InferenceSession(path), Recognizer(model, CPU)
    images = decode_all(list(pixels(12)), [""] * 12, architecture.image_size).images
    for count in (1, 12):
        assert_reads_alike(session, recognizer, images[:count])
    onnx.checker.check_model(path, full_check=True)
    assert [(each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()] == [
        ("images", "tensor(uint8)", ["N", *architecture.image_size, 3]),
        ("tokens", "tensor(int64)", ["N", "steps"]),
        ("probabilities", "tensor(float)", ["N", "steps"]),
        ("confidence", "tensor(float)", ["N"]),
    ]
    metadata = session.get_modelmeta().custom_metadata_map
    assert (metadata["format"], metadata["charset"]) == ("3", architecture.charset)
    assert tuple(json.loads(metadata["image_size"])) == architecture.image_size
    assert json.loads(metadata["special_tokens"]).index("end") == END
    assert json.loads(metadata["turn_tall"]) == architecture.turn_tall
    assert int(metadata["shortest_turned"]) == model.constants["shortest_turned"]


def test_onnx_runtime_reads_as_torch_does_at_any_batch_size(lively, shipped):
    assert_exported(lively_model(), lively)
    assert_exported(load_model("pretrained"), shipped)


def test_a_network_without_a_loop_of_its_own_is_exported_through_read(tmp_path):
    config = TINY.replace(image_size="48x130", stem_stride=1, lstm_layers=2, charset="ж字", max_length=2)
    torch.manual_seed(0)
    model = TRBA(config.architecture).eval()
    model.rectifier.points.weight.data.normal_(0, 0.05)
    model.constants["shortest_turned"] = 2
    model.read_for_export = functools.partial(Network.read_for_export, model)
    export.export_onnx(model, tmp_path / "model.onnx")
    assert_exported(model, tmp_path / "model.onnx")


def test_the_decoder_is_a_loop_that_stops_when_every_word_has_ended(lively):
    assert [node.op_type for node in onnx.load(lively).graph.node].count("Loop") == 1
    session = onnxruntime.InferenceSession(lively)
    rows, probabilities, _ = session.run(None, {"images": pixels(12)})
    for image, row, chances in zip(pixels(12), rows.tolist(), probabilities, strict=True):
        steps = row.index(END) + 1 if END in row else TINY.max_length + 1
        assert session.run(["tokens"], {"images": image[None]})[0].tolist() == [row[:steps]]
        assert not any(row[steps:]) and (chances[steps:] == 1).all()


def test_the_file_says_nothing_of_the_machine(lively):
    assert not re.findall(rb"\.py\b|site-packages|stack_trace", lively.read_bytes())


def test_a_graph_that_differs_from_torch_is_not_written(lively, tmp_path, monkeypatch):
    model = lively_model()
    model.sequence.register_forward_hook(lambda module, given, columns: -columns)
    monkeypatch.setattr(export, "_serialised", lambda *_: lively.read_bytes())  # saves an export
    with pytest.raises(StrcrError, match="differ"):
        export.export_onnx(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_is_quiet_and_never_overwrites_unasked(lively, tmp_path, capsys):
    [line] = (lively.parent / "printed.txt").read_text().splitlines()
    assert line.startswith("Wrote model.onnx")
    (out := tmp_path / "model.onnx").write_text("mine")
    assert main(["export", str(out)]) == 1
    assert "--overwrite" in capsys.readouterr().err and out.read_text() == "mine"


def test_missing_tools_are_named_with_the_remedy(tmp_path, capsys, monkeypatch):
    command = ["export", str(tmp_path / "model.onnx")]
    monkeypatch.setattr(torch, "__version__", "2.11.0+cpu")
    assert main(command) == 1
    assert "needs PyTorch 2.14 or newer" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert main(command) == 1
    message = capsys.readouterr().err
    assert "needs onnxscript" in message and "'.[export]'" in message and "strcr[export]" not in message


def test_a_reader_that_differs_is_not_replaced_unasked(lively, tmp_path, capsys, monkeypatch):
    shutil.copytree(lively.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(export, "_serialised", lambda *_: lively.read_bytes())  # saves an export
    assert main(["export", "--model", "model", "second.onnx"]) == 0
    edited = Path("strcr_reader/words.py")
    original = edited.read_text()
    edited.write_text("mine")
    assert main(["export", "--model", "model", "third.onnx"]) == 1
    assert "words.py was edited" in capsys.readouterr().err
    assert edited.read_text() == "mine" and not Path("third.onnx").exists()
    assert main(["export", "--model", "model", "third.onnx", "--overwrite"]) == 0
    assert edited.read_text() == original


@pytest.fixture
def awkward(tmp_path):
    """A folder of images that a bare resize would misread, and their texts."""
    (folder := tmp_path / "crops").mkdir()
    word, exif = drawn("MODERN"), Image.Exif()
    exif[0x0112] = 3
    word.save(folder / "0.jpg")
    word.rotate(90, expand=True).save(folder / "1.png")
    word.rotate(270, expand=True).save(folder / "2.png")
    word.rotate(180).save(folder / "3.jpg", exif=exif)
    grey = np.asarray(word.convert("L"))
    Image.fromarray(np.dstack([grey * 0, 255 - grey])).save(folder / "4.png")
    Image.fromarray(grey.astype(np.uint16) * 200 + 999).save(folder / "5.png")
    scene().save(folder / "6.png")
    (folder / "7.png").write_text("no image")
    return folder, ["MODERN"] * 6 + ["", ""]


def test_the_documented_example_reads_as_strcr_does_with_three_packages(shipped, awkward, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/reading.md").read_text(encoding="utf-8")
    [example] = [code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "strcr_reader" in code]
    folder, texts = awkward
    shutil.copytree(shipped.parent, tmp_path, dirs_exist_ok=True)
    shutil.copy(folder / "1.png", tmp_path / "sign.jpg")
    program = f"""
import glob, json, sys
before = set(sys.modules)
{example}
print(json.dumps(reader.read(sorted(glob.glob("crops/*")))))
packages = [name for name in set(sys.modules) - before if hasattr(sys.modules[name], "__path__")]
print(*set(name.split(".")[0] for name in packages) - sys.stdlib_module_names)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    shown, words, packages = printed.splitlines()
    assert shown.startswith("MODERN ")
    assert set(packages.split()) == {"PIL", "numpy", "onnxruntime", "strcr_reader"}
    expected = Recognizer.load(device="cpu").read(folder)
    assert [word.text for word in expected] == texts
    for (text, confidence, problem, *_), word in zip(json.loads(words), expected, strict=True):
        assert (text, problem) == (word.text, word.problem)
        assert confidence == pytest.approx(word.confidence, abs=1e-3)


def test_read_and_eval_take_an_export(shipped, awkward, tmp_path, capsys):
    folder, texts = awkward
    assert main(["read", "--model", str(shipped), str(folder), "--format", "jsonl"]) == 1
    assert [json.loads(line)["text"] for line in capsys.readouterr().out.splitlines()] == texts
    write_lmdb(tmp_path / "set", [file.read_bytes() for file in sorted(folder.iterdir())], ["MODERN"] * 8)
    assert main(["eval", "--model", str(shipped), str(tmp_path / "set"), "--json"]) == 0
    pooled = json.loads(capsys.readouterr().out)["pooled"]
    assert (pooled["n"], pooled["accuracy"], pooled["unreadable"]) == (8, 75, 2)


def test_an_export_follows_hints_as_torch_does(shipped, tmp_path):
    images, hints = [drawn(text) for text in ("MODERN", "M0DEL", "Restaurant")], {"pattern": "[a-z]{5,6}"}
    hinted = tmp_path / "model.onnx"
    assert main(["export", str(hinted), "--pattern", "[a-z]+"]) == 0
    words, expected = (
        Recognizer.load(model, "cpu", **hints).read(images) for model in (hinted, "pretrained")
    )
    assert [word.text for word in words] == ["modern", "model", "Restaurant"]
    assert [word.confidence for word in words] == pytest.approx(
        [word.confidence for word in expected], abs=1e-3
    )
    for without_hints in (shipped, FORMAT_1):
        with pytest.raises(StrcrError, match="export it again"):
            Recognizer.load(without_hints, charset="b")


def test_an_export_of_format_1_reads_as_it_did():
    recognizer = Recognizer.load(FORMAT_1)
    words = recognizer.read(pixels(12))
    assert [word.text for word in words[:5]] == ["", " bb b", "", "", "  "]
    assert [words[0].confidence, words[4].confidence] == pytest.approx([0.2733, 0.0261], abs=1e-4)
    assert words[8].text == " bbbbbb" and "max_length" in words[8].problem
    assert recognizer.description.shortest_turned == 3


@pytest.mark.parametrize(
    ("metadata", "message"), [({}, "not written by `strcr export`"), ({"format": "99"}, "Upgrade strcr")]
)
def test_an_onnx_file_of_another_kind_is_refused(metadata, message, tmp_path):
    proto = onnx.load(FORMAT_1)
    onnx.helper.set_model_props(proto, metadata)
    onnx.save(proto, tmp_path / "other.onnx")
    with pytest.raises(StrcrError, match=message):
        Recognizer.load(tmp_path / "other.onnx")


def test_what_an_export_cannot_do_is_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(FORMAT_1.read_bytes()[:999])
    with pytest.raises(StrcrError, match="damaged"):
        Recognizer.load(tmp_path / "cut.onnx")
    with pytest.raises(StrcrError, match="on the CPU in fp32"):
        Recognizer.load(FORMAT_1, precision="bf16")
    with pytest.raises(StrcrError, match="only reads"):
        Recognizer.load(FORMAT_1).inspect(pixels(1))


@pytest.mark.real_data
@pytest.mark.skipif(not REAL_DATA, reason="STRCR_REAL_DATA is not set")
def test_onnx_runtime_gives_the_same_strings_on_the_real_test_crops(shipped):
    session, recognizer = onnxruntime.InferenceSession(shipped), Recognizer.load(device="cpu")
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
