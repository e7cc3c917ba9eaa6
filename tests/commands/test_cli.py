import csv
import io
import itertools
import json
import os
import subprocess
import sys

import pytest
from conftest import HOSTILE, NOTEBOOKS, png, words, write_lmdb
from tiny import TINY, lively_model, pixels

import strcr
from strcr.cli import main
from strcr.data.sources import read_source
from strcr.model.file import save_model


@pytest.fixture
def run(data_folder, tmp_path, capsys):
    arguments = ["--preset", "smoke", "--data", str(data_folder), "--set", "steps=3", "--set", "seed=2"]
    assert main(["train", *arguments, "--out", str(tmp_path / "run")]) == 0
    assert "pooled" in capsys.readouterr().out
    return strcr.Run(tmp_path / "run")


def test_eval_agrees_with_the_runs_own_results(run, data_folder, tmp_path, capsys):
    assert (run.config.steps, run.config.seed) == (3, 2)
    readings = tmp_path / "readings.jsonl"
    model = str(run.folder / "model.safetensors")
    assert main(["eval", "--model", model, str(data_folder), "--json", "--readings", str(readings)]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert {name: score["n"] for name, score in scores["sets"].items()} == {HOSTILE: 6, "signs": 24}
    assert scores["pooled"] == json.loads((run.folder / "results.json").read_text())["pooled"]
    assert readings.read_bytes() == (run.folder / "readings.jsonl").read_bytes()
    assert main(["eval", "--model", model, str(data_folder / "unlabeled")]) == 1
    assert "have no label" in capsys.readouterr().err


def test_read_goes_on_past_a_corrupt_image_and_names_it(tmp_path, capsys):
    folder = tmp_path / "crops"
    (folder / "below").mkdir(parents=True)
    first, second = words(0, 2)[0]
    files = {
        "a\tb.PNG": first,
        "bad.jpg": b"no image",
        "below/c.png": second,
        "._a.png": b"",
        "notes.txt": b"",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    assert main(["read", str(folder)]) == 1
    printed = capsys.readouterr()
    expected = strcr.load().read([folder / "a\tb.PNG", folder / "below/c.png"])
    assert [line.split("\t") for line in printed.out.splitlines()] == [
        [f"{folder}/{name}", word.text, f"{word.confidence:.4f}"]
        for name, word in zip([r"a\tb.PNG", "below/c.png"], expected, strict=True)
    ]
    assert printed.err == f"strcr: cannot read {folder / 'bad.jpg'}: corrupt image.\n"


@pytest.fixture
def reading(tmp_path, monkeypatch):
    """The words of the crops in crops/, as read by `model`, whose charset troubles spreadsheets."""
    monkeypatch.chdir(tmp_path)
    save_model(lively_model(TINY.replace(charset="=+-@ж")), tmp_path / "model")
    (tmp_path / "crops").mkdir()
    ending = [not word.problem for word in strcr.load("model").stream(pixels(12))]
    for number, image in enumerate(pixels(12)[ending]):
        (tmp_path / f"crops/{number:02}.png").write_bytes(png(image))
    return strcr.load("model").read("crops")


def read_as_json(capsys, *inputs, status=0):
    assert main(["read", "--model", "model", *inputs, "--format", "jsonl"]) == status
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_read_writes_json_lines_with_each_characters_confidence(reading, tmp_path, capsys):
    (tmp_path / "crops/bad.png").write_text("no image")
    *rows, bad = read_as_json(capsys, "crops", status=1)
    assert (bad["path"], bad["text"], bad["problem"]) == ("crops/bad.png", "", "corrupt image")
    for row, word in zip(rows, reading, strict=True):
        assert (row["path"], row["text"], row["problem"]) == (word.path, word.text, None)
        assert row["character_confidences"] == pytest.approx(word.character_confidences, abs=1e-4)


def test_read_writes_csv_for_a_spreadsheet_and_never_overwrites(reading, tmp_path):
    odd = '=1+1,"ж"\n.png'
    (tmp_path / odd).write_bytes((tmp_path / "crops/00.png").read_bytes())
    command = ["read", "--model", "model", "crops", odd, "--out", "words.CSV"]
    assert main(command) == 0
    content = (tmp_path / "words.CSV").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfpath,")
    *rows, last = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    assert last["path"] == f"'{odd}"
    assert [row["text"].removeprefix("'") for row in rows] == [word.text for word in reading]
    assert any(row["text"].startswith("'") for row in rows)
    with pytest.raises(SystemExit):
        main(command)
    assert (tmp_path / "words.CSV").read_bytes() == content


@pytest.mark.parametrize(("stop", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 1)])
def test_read_that_is_stopped_leaves_no_output_to_block_the_next(
    stop, status, reading, tmp_path, monkeypatch
):
    def stream(recognizer, images):
        yield reading[0]
        raise stop

    command = ["read", "--model", "model", "crops", "--out", "words.tsv"]
    with monkeypatch.context() as patch:
        patch.setattr(strcr.Recognizer, "stream", stream)
        assert main(command) == status
    assert not (tmp_path / "words.tsv").exists()
    assert main(command) == 0
    assert len((tmp_path / "words.tsv").read_text(encoding="utf-8").splitlines()) == len(reading)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_read_takes_a_file_whose_name_is_not_utf8(reading, tmp_path, capsys):
    name = os.fsdecode(b"caf\xe9.png")
    (tmp_path / "crops/00.png").rename(tmp_path / name)
    [row] = read_as_json(capsys, name)
    assert (row["path"], row["text"]) == (name, reading[0].text)


def test_reads_csv_imports_without_its_apostrophes(reading, tmp_path):
    assert main(["read", "--model", "model", "crops", "--out", "words.csv"]) == 0
    rows = read_source(tmp_path / "words.csv", label_column="text")
    assert [row.label for row in rows] == [word.text for word in reading]


def test_read_names_what_it_passes_over(reading, tmp_path, capsys, caplog):
    write_lmdb(tmp_path / "crops/store", [png(pixels(1)[0])])
    (tmp_path / "gt.txt").write_text("crops/03.png\tab\nword\tab\n")
    (tmp_path / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    *_, row, photo = read_as_json(capsys, "crops", "gt.txt", "phone.HEIC", status=1)
    assert (row["path"], row["problem"]) == ("gt.txt, line 2", "no image file name")
    assert "converted" in photo["problem"]
    assert "crops/store are not read" in caplog.text


def test_read_takes_an_lmdb_or_a_label_file(reading, tmp_path, capsys):
    write_lmdb(tmp_path / "store", [(tmp_path / f"crops/0{n}.png").read_bytes() for n in (0, 1)])
    (tmp_path / "gt.txt").write_text("crops/03.png\tab\ncrops/gone.png\tab\ncrops/02.png\t\n")
    (tmp_path / "notes.txt").write_text("")
    rows = read_as_json(capsys, "store", "gt.txt", "notes.txt", status=1)
    names = ["store#1", "store#2", "03.png", "gone.png", "02.png", "notes.txt"]
    assert [row["path"].split("/")[-1] for row in rows] == names
    assert [row["text"] for row in rows if not row["problem"]] == [reading[n].text for n in (0, 1, 3, 2)]
    assert "empty" in rows[-1]["problem"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --set stpes=3", "Did you mean 'steps'"),
        ("train --set steps", "key=value"),
        ("train --set steps=-1", "greater than 0"),
        ("train --preset qick", "Did you mean 'quick'"),
        ("train --data=", "--data is empty"),
        ("train --data nowhere", "no data folder at"),
        ("train --preset smoke --set device=cuda:99", "No device"),
        ("read --model nowhere empty", "holds no image files"),
        ("read --model nowhere notes.png", "no run or model file"),
        ("read --model nowhere notes.png --out words.xlsx", "ends in .csv"),
        ("read --model notes.png notes.png", "not a strcr model"),
        ("eval --model . empty", "holds no LMDB"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(arguments, message, tmp_path, monkeypatch, capsys, home):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.png").write_text("notes")
    (tmp_path / "empty").mkdir()
    assert main(arguments.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not home.exists()


def test_training_imports_no_jupyter_plotting_or_lmdb_and_says_simulated():
    absent = ["IPython", "ipywidgets", "matplotlib", "seaborn", "pandas", "papermill", "nbformat", "lmdb"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); from strcr.cli import main;"
        "sys.exit(main(['train', '--preset', 'smoke', '--supervised']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "The data is simulated" in done.stdout and "supervised-" in done.stdout


def test_init_copies_the_notebooks_and_keeps_edited_ones(tmp_path, capsys):
    assert main(["init", str(tmp_path)]) == 0
    (tmp_path / "notebooks" / "train.ipynb").write_text("mine")
    assert main(["init", str(tmp_path)]) == 0
    assert "Kept your" in capsys.readouterr().out
    assert (tmp_path / "notebooks" / "train.ipynb").read_text() == "mine"
    assert {path.name for path in tmp_path.glob("notebooks/*")} == {
        path.name for path in NOTEBOOKS.glob("*.ipynb")
    }


def test_settings_lists_each_with_its_meaning(capsys):
    assert main(["settings", "--preset", "paper"]) == 0
    printed = capsys.readouterr().out
    first, *groups = (
        [line.partition("=")[0] for line in part.splitlines()[1::2]] for part in printed.strip().split("\n\n")
    )
    assert "threshold=0.5\n    Confidence at which" in printed and len(first) == 15 and len(groups) == 4
    assert sorted(itertools.chain(first, *groups)) == sorted([*strcr.Config().settings(), "method"])


def test_two_data_folders_are_refused(capsys):
    assert main(["train", "--preset", "smoke", "--data", "one", "--set", "data=other"]) == 1
    assert "different folders" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "resumes"), [(["train"], True), (["init", "folder"], False)])
def test_only_a_stopped_training_says_that_it_resumes(command, resumes, monkeypatch, capsys):
    def stop(_arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"strcr.commands.{command[0]}.run", stop)
    assert main(command) == 130 and ("resumes" in capsys.readouterr().err) == resumes
