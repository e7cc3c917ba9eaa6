import json
import shutil
from pathlib import Path

import pytest
from conftest import png
from tiny import lively_model, pixels, write_set

from strcr import StrcrError
from strcr.cli import main
from strcr.data.folder import sets_to_score
from strcr.evaluation.readings_file import NO_ROW, read_readings
from strcr.model.file import save_model


@pytest.fixture(autouse=True)
def sets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("signs", "shops")):
        Path(name).mkdir()
        for number, image in enumerate(pixels(3, seed), 1):
            Path(name, f"w{number}.png").write_bytes(png(image))
        Path(name, "gt.txt").write_text("w1.png\tab\nw2.png\t007\nw3.png\tfür\n", encoding="utf-8")
        write_set(tmp_path / "stores" / name, 3, seed)


def read(content, *datasets, name="readings.txt"):
    Path(name).write_text(content, encoding="utf-8")
    return read_readings(Path(name), sets_to_score(map(Path, datasets)))


@pytest.mark.parametrize(
    ("dataset", "content", "confidence"),
    [
        ("signs", "w2.png\t007\nw1.png\t\n", "nan"),
        ("signs", "w2.png 007\nw1.png\n", "nan"),
        ("signs", "image,prediction\nw2.png,007\nw1.png,\n", "nan"),
        ("signs", "path,text,confidence,character_confidences,problem\nw2.png,'007,1,1,\nw1.png,,0,,", "1.0"),
        ("signs", "w2,007,0.5\nw1,,0\n", "0.5"),
        ("signs", "C:\\old\\w2.png\t007\t50\nC:\\old\\w1.png\t\t-1\n", "50.0"),
        ("signs", "image;label;prediction;score\nw2.png;x;007;0,5\nw1.png;x;;\n", "0.5"),
        ("signs", '[{"file": "w2.png", "text": "007", "conf": 0.5}, {"file": "w1.png", "text": ""}]', "0.5"),
        ("stores/signs", "2\t007\n1\t\n", "nan"),
        ("stores/signs", "number,text,confidence\n2,007,0.5\n1,,0\n", "0.5"),
        ("stores/signs", "/moved/signs#2\t007\t0.5000\n/moved/signs#1\t\t0.1000\n", "0.5"),
    ],
)
def test_rows_are_matched_by_name(dataset, content, confidence):
    (first, second, third), unused = read(content, dataset)
    assert (first.text, first.problem, second.text, third, unused) == ("", None, "007", NO_ROW, 0)
    assert str(second.confidence) == confidence


def test_empty_readings_are_not_replaced_by_the_labels_beside_them():
    assert read("image,label,prediction\nw1.png,ab,\n", "signs").words[0].text == ""


def test_a_row_of_another_folder_is_not_taken_but_one_of_a_copy_is():
    shutil.copytree("signs", "copy")
    words, unused = read("shops/w1.png\tother\ncopy/w2.png\tcopied\n", "signs")
    assert ([word.text for word in words], unused) == (["", "copied", ""], 1)


@pytest.mark.parametrize(
    ("datasets", "content", "message"),
    [
        ("signs shops", "w1.png\tab\n", "could be"),
        ("stores", "1\tab\n2\tab\n", "could be"),
        ("stores/signs", "0\tab\n1\tab\n2\tab\n", "numbered from 1"),
        ("stores/signs", "w1.png\tab\nw2.png\tab\nw3.png\tab\n", "no row names a crop"),
        ("stores/signs", "ab\nab\nab\n", "no line names an image"),
        ("signs", "w1.png\tab\nw1.png\tac\n", "line 1 and line 2 give different"),
        ("signs", "w1.png\tab\tac\nw2.png\tab\tac\n", "place of a confidence"),
        ("signs", "image,label,tesseract\nw1.png,ab,ac\n", "which of 'label', 'tesseract'"),
        ("signs", "w1.png ab 0.9\nw2.png ab 0.8\n", "joined"),
    ],
)
def test_what_is_ambiguous_is_refused(datasets, content, message):
    with pytest.raises(StrcrError, match=message):
        read(content, *datasets.split())


@pytest.mark.parametrize("dataset", ["signs", "stores"])
@pytest.mark.parametrize("file", ["read.tsv", "read.csv", "read.jsonl", "eval.jsonl"])
def test_a_model_equals_its_own_readings(dataset, file, capsys):
    save_model(lively_model(), Path("model"))
    command, option = ("eval", "--readings") if file == "eval.jsonl" else ("read", "--out")
    main([command, "--model", "model", dataset, option, file])
    capsys.readouterr()
    assert main(["compare", "model", file, dataset, "--json"]) == 0
    verdict = json.loads(capsys.readouterr().out)
    model, readings = (side["pooled"] | {"unreadable": 0} for side in verdict["sides"])
    assert model == readings and not any("left out" in note for note in verdict["notes"])


def test_evals_readings_of_other_labels_are_refused(capsys):
    save_model(lively_model(), Path("model"))
    main(["eval", "--model", "model", "stores/signs", "--readings", "eval.jsonl"])
    assert main(["compare", "model", "eval.jsonl", "signs"]) == 1
    assert "other crops or labels" in capsys.readouterr().err


def test_missing_rows_are_wrong_and_the_labels_choose_the_protocol(capsys):
    Path("a.txt").write_text("w1.png\tAB\nw3.png\tfur\nw9.png\tx\n")
    assert main(["compare", "a.txt", "signs/gt.txt", "signs"]) == 0
    printed = capsys.readouterr().out
    for part in ("protocol letters", "100.0% against 33.3%", "no row for 1 of 3 crops", "left out: 1"):
        assert part in printed
