"""What counts as a label, and what is said of the rest: alike when imported and when scored directly."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import png
from hypothesis import given
from hypothesis import strategies as st

from strcr.cli import main
from strcr.data.folder import Data, sets_to_score
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.sources import read_source
from strcr.data.stored import open_set
from strcr.errors import StrcrError
from strcr.evaluation.formats import FORMATS
from strcr.evaluation.inputs import list_inputs
from strcr.evaluation.recognizer import Word
from strcr.evaluation.scoring import Outcome
from strcr.presets import preset

IMAGES = {"a.png": 1, "b.png": 2}
UPLOAD = "/data/upload/3/0a1b2c3d-"


def grey(level):
    return png(np.full((8, 8, 3), level, np.uint8))


def put(folder, files):
    """A number stands for an image of that grey level."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(grey(content) if isinstance(content, int) else content.encode())
    return folder


def content(crop_set):
    crops = crop_set.read(np.arange(len(crop_set)))
    return list(zip(crops.images[:, 0, 0, 0].tolist(), crops.labels, strict=True))


def scored(path):
    (crop_set,) = sets_to_score([path]).values()
    return content(crop_set)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data" / "labeled"


@pytest.fixture
def imported(tmp_path, capsys):
    """The stored crops, or None after a refusal; and what was said on standard error."""

    def run(*arguments):
        status = main(
            ["import", str(arguments[0]), str(tmp_path / "out"), "--overwrite", *map(str, arguments[1:])]
        )
        return None if status else content(open_set(tmp_path / "out")), capsys.readouterr().err

    return run


def trained_on(folder):
    return content(Data(preset("smoke", data=folder.parent, consistency=False)).labeled)


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def task(image, *texts, **value):
    answers = [{"result": [{"from_name": "answer", "value": {"text": [text], **value}}]} for text in texts]
    guess = {"result": [{"value": {"text": ["guess"]}}]}
    cancelled = {"was_cancelled": True, "result": []}
    return {"id": 1, "annotations": [*answers, cancelled], "predictions": [guess], "data": {"ocr": image}}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("gt.txt", "a.png X 0.9\n", "score seems to be joined"),
        ("gt.txt", "a.png NO ENTRY 1\nb.png EXIT 0.8731\n", "score seems to be joined"),
        ("gt.txt", "a.png 0.9 OPEN\nb.png 0.8 EXIT\n", "score seems to be joined"),
        ("gt.txt", "a.png OPEN train\nb.png EXIT val\n", "split's name seems to be joined"),
        ("gt.txt", "a OPEN 0.9\nb EXIT 0.8\n", "score seems to be joined"),
        ("gt.txt", "file label votes\na.png OPEN 3\nb.png EXIT 5\n", "line 1 names the column 'votes'"),
        ("gt.txt", "file label id\na.png OPEN 3\nb.png EXIT 5\n", "line 1 names the column 'id'"),
        ("gt.txt", "a.png\t0.93\nb.png\t8.1e-05\n", "look like scores"),
        ("gt.txt", "a.png\ttrain\nb.png\ttest\n", "look like names of splits"),
        ("gt.txt", "a.png 29 30 25 26\nb.png 13 51 4\n", "look like class numbers"),
        ("gt.txt", "a.png\t0 0.5 0.5 0.2 0.1\nb.png\t0 0.4 0.5 0.2 0.1\n", "class numbers or boxes"),
        ("gt.txt", "a.png 1,2,90,30,OPEN\nb.png 5,2,80,30,EXIT\n", "class numbers or boxes"),
        ("gt.txt", 'a.png, "OPEN", 0.9\nb.png, "EXIT", 0.8\n', "3 columns and no header"),
        ("gt.csv", "filename,words\na.png,OPEN,0.9\nb.png,EXIT,0.8\n", "score seems to be joined"),
        ("gt.csv", "file,label\na.png,29 30 25\nb.png,13 51 4\n", "look like class numbers"),
        ("gt.csv", "file,score\na.png,93\nb.png,81\n", "no label column, only 'score'"),
        ("gt.csv", "file,text_confidence\na.png,93\nb.png,81\n", "no label column"),
        ("gt.csv", "file,split\na.png,train\nb.png,train\n", "no label column, only 'split'"),
        ("gt.csv", "id,file\n1,a.png\n2,b.png\n", "no label column, only 'id'"),
        ("gt.csv", "file,annotation_id\na.png,7\nb.png,9\n", "no label column"),
        ("gt.csv", "Path,Text,Character Confidences\na.png,A,0.9\n", "a model's readings"),
        ("gt.csv", "Datei;Wert\na.png;0,9\nb.png;0,85\n", "look like scores"),
        ("gt.csv", 'a.png," ""OPEN"""\nb.png," ""EXIT"""\n', "saved ICDAR's format again"),
        ("gt.json", '{"a.png": 0.9, "b.png": 0.8}', "look like scores"),
        ("gt.jsonl", json_lines({"file": "a.png", "class": 3}), "no label column, only 'class'"),
        ("gt.jsonl", json_lines({"file": "a.png", "gt": '{"gt_parse": {"text": "A"}}'}), "JSON text"),
        ("gt.jsonl", json_lines({"file": "a.png", "text": "A", "bbox": [{"x": 1}]}), "boxes in a photo"),
        ("gt.csv", 'ocr,bbox,text\na.png,"[{""x"": 0}]",OPEN\n', "boxes in a photo"),
        ("gt.json", json.dumps([task("a.png", "OPEN", x=5)]), "boxes in a photo"),
        ("gt.json", json.dumps([task("a.png", "OPEN", "OPEM")]), "two different labels"),
        ("gt.json", '{"a.png": "OPEN", "a.png": "OPEM"}', "two different labels"),
    ],
)
def test_what_is_no_label_is_refused_with_its_cause(folder, imported, name, text, cause):
    put(folder, {**IMAGES, name: text})
    crops, said = imported(folder / name)
    assert crops is None and cause in said
    for use in (scored, trained_on):
        with pytest.raises(StrcrError, match=cause):
            use(folder)


@pytest.mark.parametrize(
    ("label", "reason"),
    [
        ("###", "label ### (illegible)"),
        ("#NAME?", "spreadsheet's error, such as #NAME?, as the label"),
        ('["OPEN", "DAILY"]', "JSON text or a list as the label"),
        ("['OPEN']", "JSON text or a list as the label"),
        ('{"text": "OPEN"}', "JSON text or a list as the label"),
        ("[29, 30, 25]", "JSON text or a list as the label"),
        ("[[0, 0], [9, 0]]", "boxes in a photo, not a crop's label"),
        ('[{"points": [], "transcription": "OPEN"}]', "boxes in a photo, not a crop's label"),
    ],
)
def test_one_row_that_holds_no_label_is_rejected(folder, tmp_path, imported, label, reason):
    put(folder, {**IMAGES, "gt.txt": f"a.png\tOPEN\nb.png\t{label}\n"})
    crops, said = imported(folder)
    assert crops == trained_on(folder) == [(1, "OPEN")] and f"1 {reason}: line 2" in said
    with pytest.raises(StrcrError, match="drop out of the score"):
        scored(folder)
    write_lmdb(tmp_path / "lmdb", [(grey(1), "OPEN"), (grey(2), label)])
    crops, said = imported(tmp_path / "lmdb")
    assert crops == [(1, "OPEN")] and f"1 {reason}: record 2" in said


@pytest.mark.parametrize("length", [1001, 200_000, 20_000_000])
@pytest.mark.parametrize("pattern", ["{}\t{}\n", '{},"{}"\n', '{{"file": "{}", "text": "{}"}}\n'])
def test_an_over_long_label_is_rejected_by_its_line(folder, imported, pattern, length):
    put(
        folder,
        {**IMAGES, "gt.txt": pattern.format("a.png", "x" * 1000) + pattern.format("b.png", "x" * length)},
    )
    crops, said = imported(folder)
    assert crops == [(1, "x" * 1000)] and "1 label of over 1,000 characters: line 2" in said


@pytest.mark.parametrize("pattern", ["{}\t{}\n", "{} {}\n", "{},{}\n", '{}, "{}"\n'])
@pytest.mark.parametrize(
    "labels",
    [
        ("0.90", "12.50"),
        ("SOAP 0.90", "TEA 12.50"),
        ("007", "1234567"),
        ("0", "1"),
        ("test", "test"),
        ("test", "drive"),
        ("[1]", "[1 2]"),
        ("{x}", "#"),
        ("06 12 34 56 78", "01 22 33 44 55"),
        ("4111 1111 1111 1111", "5500 1234 5678 9004"),
        ("1 234 567", "12 000 000"),
    ],
)
def test_labels_that_only_resemble_other_content_stay(folder, pattern, labels):
    put(folder, {**IMAGES, "gt.txt": "".join(map(pattern.format, IMAGES, labels))})
    assert scored(folder) == list(enumerate(labels, 1))


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("file,label\na.png,0.90\nb.png,0.50\n", [], ["0.90", "0.50"]),
        ("a.png\tSOAP 0.90\nb.png\tTEA 0.50\n", [], ["SOAP 0.90", "TEA 0.50"]),
        ("file name ground truth\na.png OPEN\nb.png EXIT\n", [], ["OPEN", "EXIT"]),
        ("file,text,text_score\na.png,OPEN,0.9\nb.png,EXIT,0.8\n", [], ["OPEN", "EXIT"]),
        ("a.png\t0.90\nb.png\t0.50\n", ["--label-column", "2"], ["0.90", "0.50"]),
        ("a.png 4 8 15\nb.png 16 23 42\n", ["--label-column", "2"], ["4 8 15", "16 23 42"]),
        ("0.9,a.png,OPEN\n0.8,b.png,EXIT\n", ["--label-column", "3"], ["OPEN", "EXIT"]),
        ("file,score\na.png,3:1\nb.png,0:0\n", ["--label-column", "score"], ["3:1", "0:0"]),
    ],
)
def test_a_doubt_can_be_settled(folder, imported, text, options, labels):
    put(folder, {**IMAGES, "gt.txt": text})
    assert imported(folder, *options) == (list(enumerate(labels, 1)), "")


def test_both_labels_of_one_image_are_rejected_however_far_apart(folder, imported):
    put(folder, {**IMAGES, "gt.txt": "a.png\tOPEN\n" + "b.png\tEXIT\n" * 1200 + "./a.png\tOPEM\n"})
    crops, said = imported(folder)
    assert set(crops) == {(2, "EXIT")} and "2 image that has two different labels: line 1 " in said
    assert said.rstrip().endswith("line 1202")


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["x", "y", " x"])), min_size=1))
def test_a_row_stays_if_all_rows_of_its_image_agree(pairs):
    with tempfile.TemporaryDirectory() as folder:
        put(Path(folder), {"gt.txt": "".join(f"{name}.png\t{label}\n" for name, label in pairs)})
        kept = [not row.problem for row in read_source(Path(folder))]
    assert kept == [len({label.strip() for other, label in pairs if other == name}) == 1 for name, _ in pairs]


LAYOUTS = {
    "tesstrain": {**IMAGES, "a.gt.txt": "\ufeffOPEN\r\n", "b.gt.txt": "No, 0.9\n"},
    "kraken": {
        "test_1.bin.png": 1,
        "test_1.gt.txt": "OPEN",
        "z/b.nrm.png": 2,
        "z/b.gt.txt": "No, 0.9",
        "manifest.txt": "test_1.bin.png\nz/b.nrm.png\n",
    },
    "ppocrlabel": {
        "photo.png": 9,
        "Label.txt": 'in/photo.png\t[{"transcription": "OPEN", "points": [[0, 0]]}]\n',
        "fileState.txt": "D:\\in\\photo.png\t1\n",
        "rec_gt.txt": "crop_img/a.png\tOPEN\ncrop_img/b.png\tNo, 0.9\n",
        "crop_img/a.png": 1,
        "crop_img/b.png": 2,
    },
    "cocotext": {"10.jpg": 1, "11.PNG": 2, "words.txt": "10,OPEN\n11,|No, 0.9|\n"},
    "padded cocotext": {"10.jpg": 1, "11.jpg": 2, "words.txt": "10,OPEN \n11,|No,\u00a00.9| \n"},
    "bare names under a header": {
        "images/a.png": 1,
        "images/b.2.png": 2,
        "signs.csv": 'Signs, May\nid,label,note\na,OPEN,\nb.2,"No, 0.9",seen\n',
    },
    "bare names in records": {
        **IMAGES,
        "signs.jsonl": json_lines({"id": "a", "text": "OPEN"}, {"id": "b", "text": "No, 0.9"}),
    },
    "two folders": {"day1/a.png": 1, "day2/b.png": 2, "gt.txt": "a.png\tOPEN\nb.png\tNo, 0.9\n"},
    "images and more": {"images/a.png": 1, "more/b.png": 2, "gt.txt": "a.png\tOPEN\nb\tNo, 0.9\n"},
    "folders in images": {"images/x/a.png": 1, "images/y/b.png": 2, "gt.txt": "a\tOPEN\nb\tNo, 0.9\n"},
    "label studio csv": {
        "images/a.png": 1,
        "images/b c.png": 2,
        "export.csv": f"annotation_id,annotator,id,ocr,transcription\n1,1,1,{UPLOAD}a.png,OPEN\n"
        f'2,1,2,{UPLOAD}b%20c.png,"No, 0.9"\n',
    },
    "label studio json": {
        "0a1b2c3d-a.png": 1,
        "0a1b2c3d-b.png": 2,
        "export.json": json.dumps(
            [task(f"{UPLOAD}a.png", "OPEN", "OPEN"), task(f"{UPLOAD}b.png", "No, 0.9")]
        ),
    },
    "label studio json-min": {
        "signs/a.png": 1,
        "signs/b.png": 2,
        "export.json": json.dumps(
            [
                {"ocr": f"/data/local-files/?d=signs/{name}", "id": 1, "transcription": text, "annotator": 1}
                for name, text in [("a.png", "OPEN"), ("b.png", "No, 0.9")]
            ]
        ),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_tools_folders_give_their_labels(folder, imported, layout):
    put(folder, LAYOUTS[layout])
    assert imported(folder)[0] == scored(folder) == trained_on(folder) == [(1, "OPEN"), (2, "No, 0.9")]


def test_a_first_task_without_an_annotation_does_not_make_ids_the_labels(folder, imported):
    tasks = [{"ocr": "a.png", "id": 1}, {"ocr": "b.png", "id": 2, "transcription": "EXIT"}]
    crops, said = imported(put(folder, {**IMAGES, "export.json": json.dumps(tasks)}))
    assert crops == [(2, "EXIT")] and "1 no label: entry 1" in said


def test_a_first_row_without_its_image_is_not_taken_for_a_header(folder, imported):
    crops, said = imported(put(folder, {**IMAGES, "gt.txt": "z,Z\na,A\nb,B\n"}))
    assert crops == [(1, "A"), (2, "B")] and "1 missing image: line 1" in said


def test_a_later_folder_is_found_but_one_with_the_same_names_is_not_used(folder, imported):
    files = {"images/a.png": 1, "masks/a.png": 7, "masks/c.png": 8, "more/b.png": 2}
    put(folder, {**files, "gt.txt": "a.png\tA\n" * 1100 + "b.png\tB\nc.png\tC\n"})
    crops, said = imported(folder)
    assert set(crops) == {(1, "A"), (2, "B")} and "1 missing image: line 1102" in said


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.png": 1, "a.jpg": 2, "gt.txt": "a\tA\n"}, "a could be"),
        (
            {"x/a.png": 1, "x/c.png": 3, "y/b.png": 2, "y/c.png": 4, "gt.txt": "a\tA\nb\tB\nc\tC\n"},
            "c could be",
        ),
        ({"0.png": 1, "1.png": 2, "gt.csv": ",id,label\n0,1,A\n1,0,B\n"}, "must begin the row"),
        ({"a.png": 1, "a.jpg": 2, "a.gt.txt": "A"}, "several images for one text file"),
        ({**IMAGES, "a.gt.txt": "A", "list.txt": "b.png\tB\n"}, "several label files"),
    ],
)
def test_an_image_is_not_guessed(folder, imported, files, cause):
    crops, said = imported(put(folder, files))
    assert crops is None and cause in said


def test_images_option_wins_over_paths_that_exist(folder, tmp_path, imported):
    put(folder, {**IMAGES, "gt.txt": f"{folder}/a.png\tA\n"})
    assert imported(folder / "gt.txt", "--images", put(tmp_path / "cleaned", {"a.png": 5}))[0] == [(5, "A")]


@given(st.lists(st.text("aé0 ,;|\"'中", min_size=1).map(str.strip).filter(bool), max_size=4))
def test_any_label_survives_beside_names_without_extensions(labels):
    labels = ["a", "b", "c", "d", "e", *labels]
    rows = "".join('w{},"{}"\n'.format(n, label.replace('"', '""')) for n, label in enumerate(labels))
    with tempfile.TemporaryDirectory() as folder:
        put(Path(folder), {"gt.csv": rows, **{f"w{n}.png": "" for n in range(len(labels))}})
        found = [(Path(row.image).name, row.label) for row in read_source(Path(folder))]
    assert found == [(f"w{n}.png", label) for n, label in enumerate(labels)]


KEYS = st.sampled_from(["data", "annotations", "result", "value", "text", "ocr", "instances", "x"])
NESTED = st.recursive(
    st.sampled_from(["a.png", "A", None, 1]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(NESTED, NESTED)
def test_a_malformed_task_is_rejected_and_the_rest_are_read(record, annotations):
    tasks = [task("b.png", "B"), record, {"data": {"ocr": "a.png"}, "annotations": annotations}]
    with tempfile.TemporaryDirectory() as folder:
        first, *rest = read_source(put(Path(folder), {"export.json": json.dumps(tasks)}))
    assert first.label == "B" and all(row.problem or row.label for row in rest)


def readings(folder, kind):
    texts = {"a.png": "007", "b.png": '"EXIT"'}
    words = [Word(text, 0.9, path=str(folder / name)) for name, text in texts.items()]
    return FORMATS[kind].header + "".join(map(FORMATS[kind].line, words))


@pytest.mark.parametrize("kind", FORMATS)
def test_readings_are_labels_only_on_request(folder, imported, kind):
    file = put(folder, {**IMAGES, f"words.{kind}": readings(folder, kind)}) / f"words.{kind}"
    for use, path in [(scored, folder), (scored, file), (trained_on, folder)]:
        with pytest.raises(StrcrError, match=r"a model's readings.*--label-column text"):
            use(path)
    crops, said = imported(folder)
    assert crops is None and "a model's readings" in said
    assert imported(file, "--label-column", "text")[0] == [(1, "007"), (2, '"EXIT"')]
    assert list_inputs([file])[0] == 2


@pytest.mark.parametrize("kind", FORMATS)
def test_readings_beside_a_label_file_are_passed_over(folder, imported, caplog, kind):
    put(folder, {**IMAGES, f"words.{kind}": readings(folder, kind), "gt.txt": "a.png\tA\nb.png\tB\n"})
    crops, said = imported(folder)
    assert crops == scored(folder) == [(1, "A"), (2, "B")]
    assert all(f"not read as labels: words.{kind}" in text for text in (said, caplog.text))


@pytest.mark.parametrize("use", [scored, trained_on, lambda folder: scored(folder / "gt.txt")])
@pytest.mark.parametrize("below", ["", "images/"])
def test_images_without_rows_are_counted(folder, caplog, use, below):
    put(folder, {f"{below}{level}.png": level for level in range(100)})
    put(folder, {"gt.txt": "".join(f"{below}{level}.png\tword\n" for level in range(10))})
    assert len(use(folder)) == 10 and "holds 100 images, but gt.txt has rows for only 10" in caplog.text


def test_images_without_a_text_file_are_counted(folder, caplog):
    assert scored(put(folder, {**IMAGES, "c.png": 3, "a.gt.txt": "A", "b.gt.txt": "B"})) == [
        (1, "A"),
        (2, "B"),
    ]
    assert "holds 3 images, but there are labels for only 2" in caplog.text


def test_every_text_file_that_gave_no_labels_is_named(folder, imported):
    texts = {"gt.txt": "a.png\tA\nb.png\tB\n", "more/fixes.csv": "z,Z\n", "c.gt.txt": "C", "README.txt": "Hi"}
    _, said = imported(put(folder, IMAGES | texts))
    assert said == f"{folder} holds text that was not read as labels: c.gt.txt, more/fixes.csv.\n"


def test_a_text_file_among_test_sets_is_named(folder, caplog):
    put(folder, {**IMAGES, "one.txt": "a.png\tA\n", "two.txt": "b.png\tB\n", "three.txt": "z\tZ\n"})
    assert list(sets_to_score([folder])) == ["one", "two"]
    assert "not read as labels: three.txt" in caplog.text


@pytest.mark.parametrize("option", ["--images", "--label-column"])
@pytest.mark.parametrize("kind", ["lmdb", "folder", "pairs"])
def test_an_option_without_effect_is_an_error(folder, imported, kind, option):
    if kind == "lmdb":
        write_lmdb(folder, [(grey(1), "A")])
    else:
        put(folder, IMAGES | ({"a.gt.txt": "A"} if kind == "pairs" else {}))
    crops, said = imported(folder, option, folder)
    assert crops is None and f"{option} has no effect" in said


@pytest.mark.parametrize(
    ("name", "text", "more", "cause"),
    [
        ("gt.txt", "a.png A\n", [], "no column 'text'"),
        ("gt.txt", 'a.png, "A"\n', [], "no column 'text'"),
        ("gt.json", '{"a.png": "A"}', [], "no column 'text'"),
        ("gt.txt", "a.png\tA\n", [], "no header, so give --label-column a number: 2"),
        ("gt.csv", "file,text\na.png,A\n", ["--unlabeled"], "no effect with --unlabeled"),
    ],
)
def test_a_label_column_that_cannot_apply_is_an_error(folder, imported, name, text, more, cause):
    crops, said = imported(put(folder, {**IMAGES, name: text}) / name, "--label-column", "text", *more)
    assert crops is None and cause in said


def test_the_crop_numbers_of_scored_readings_are_not_names_of_images(folder, imported):
    rows = [Outcome("signs", crop, label, label, 0.9, 1, None) for crop, label in enumerate("BA")]
    lines = "".join(json.dumps(row._asdict()) + "\n" for row in rows)
    put(folder, {"0.png": 1, "1.png": 2, "gt.txt": "1.png\tB\n0.png\tA\n", "out.jsonl": lines})
    assert scored(folder) == [(2, "B"), (1, "A")]
    crops, said = imported(folder / "out.jsonl", "--label-column", "label")
    assert crops is None and "places in a set" in said
