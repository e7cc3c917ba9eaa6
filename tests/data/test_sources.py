"""Label files as tools and people write them."""

import csv
import io
import json
import os
import tempfile
import unicodedata
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strcr.data.image_files import find_images
from strcr.data.sources import read_source
from strcr.errors import StrcrError

LABELS = ["007", "1.50", "NA", "a,b", 'READER"', "two  words", "中文", "café", "a;b\\", "null", "x.jpg"]


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


def lines(pattern, pairs):
    return "".join(pattern.format(*pair) + "\n" for pair in pairs)


def icdar(pairs):
    return lines('{}, "{}"', [(n, t.replace("\\", "\\\\").replace('"', '\\"')) for n, t in pairs])


def mmocr(pairs):
    records = [{"instances": [{"text": text}], "img_path": name} for name, text in pairs]
    return json.dumps({"metainfo": {"task_name": "textrecog"}, "data_list": records}, indent=1)


def sheet(pairs, **options):
    rows = [[number, text, "seen,\ntwice", name] for number, (name, text) in enumerate(pairs)]
    return table(
        [["Signs, May"], [], ["No.", "GROUND TRUTH", "Notes", "Picture"], *rows, [""] * 4], **options
    )


WRITERS = {
    "gt.txt": lambda pairs: lines("{}\t{}", pairs),
    "spaced.txt": lambda pairs: lines("{} {}", pairs),
    "icdar.txt": icdar,
    "easyocr.csv": lambda pairs: "filename,words\n" + lines("{},{}", pairs),
    "resaved.csv": lambda pairs: table([["filename", "words"], *pairs]),
    "metadata.csv": lambda pairs: table([["file_name", "text"], *pairs]),
    "headerless.csv": table,
    "excel.txt": lambda pairs: table(pairs, delimiter="\t"),
    "quoted.csv": lambda pairs: table([["filename", "words"], *pairs], quoting=csv.QUOTE_ALL),
    "german.csv": lambda pairs: (
        "sep=;\n" + table([["Wort", "Bild"], *(p[::-1] for p in pairs)], delimiter=";")
    ),
    "sheet.csv": sheet,
    "sheet.tsv": lambda pairs: sheet(pairs, delimiter="\t"),
    "metadata.jsonl": lambda pairs: "".join(json.dumps({"file_name": n, "text": t}) + "\n" for n, t in pairs),
    "mmocr.json": mmocr,
    "doctr.json": lambda pairs: json.dumps(dict(pairs), ensure_ascii=False),
    "records.jsonl": lambda pairs: json.dumps([{"image": n, "label": t} for n, t in pairs], indent=1),
}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def read(path, **options):
    """Each row's image, relative to the source's folder, and its problem or else its label."""
    home = path if path.is_dir() else path.parent
    return [
        (
            os.path.relpath(row.image, home) if isinstance(row.image, str) else row.image,
            row.problem or row.label,
        )
        for row in read_source(path, **options)
    ]


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_labels_survive_every_format(tmp_path, name, windows):
    pairs = [(f"my crops/word {number}.JPG", label) for number, label in enumerate(LABELS)]
    if windows:
        written = [(image.replace("/", "\\"), unicodedata.normalize("NFD", label)) for image, label in pairs]
        text = "\ufeff" + (WRITERS[name](written) + "\n\n").replace("\n", "\r\n")
    else:
        text = WRITERS[name](pairs)
    assert read(put(tmp_path, {name: text})) == pairs
    assert read(tmp_path) == pairs


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"easyocr.csv", "gt.txt", "excel.txt"}))
@given(st.lists(st.text("aé0 ,;|\"'\\#{[中", min_size=1).map(str.strip).filter(bool), max_size=4))
def test_any_label_survives(name, labels):
    pairs = [(f"{number}.png", label) for number, label in enumerate(["a", "b", "c", "d", "e", *labels])]
    with tempfile.TemporaryDirectory() as folder:
        assert read(put(Path(folder), {name: WRITERS[name](pairs)})) == pairs


@pytest.mark.parametrize("name", ["gt.txt", "spaced.txt", "easyocr.csv"])
@pytest.mark.parametrize("label", ['"Hello"', '"Hello', '"Hello" you,', '"', "a,"])
def test_a_toolkits_quotes_are_text(tmp_path, name, label):
    pairs = [("a.png", label), ("b.png", "plain"), ("c.png", 'end"')]
    assert read(put(tmp_path, {name: WRITERS[name](pairs)})) == pairs


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("annotation.txt", "./1/2/7_Lube_45484.jpg 45484\n./1/2/8_it_s_12.jpg 12\n", ["Lube", "it_s"]),
        ("gt.txt", "1_plate_2.jpg 77\n", ["77"]),
        ("gt.txt", "image label\na.jpg b\n", ["b"]),
        ("rec_gt.txt", '["a.jpg", "b.jpg"]\tone\nc.jpg\ttwo\n', ["one", "one", "two"]),
        ("a.jsonl", '{"filename": "a.jpg", "text": 1.50}\n', ["1.50"]),
        ("a.json", '{"a.jpg": 1.50, "b.jpg": 7}', ["1.50", "7"]),
        ("a.csv", 'file,label\na.jpg,"b"\nb.jpg,c,d\nfile,label\n', ["b", "c,d"]),
        ("a.csv", "file,label\na.jpg,b,\nb.jpg,c,\n", ["b", "c"]),
        ("a.csv", "filename,words,\na.jpg,b,\nb.jpg,c,d\n", ["b", "more fields than the other rows"]),
        ("a.csv", 'file,label\n"a.jpg","b"\n"b.jpg","c","d"\n', ["b", "more fields than the other rows"]),
        ("a.csv", ",Datei,Inhalt\n0,a.jpg,b\n", ["b"]),
        ("a.csv", "photo,crop,text\np.jpg,a.jpg,b\n", ["b"]),
    ],
)
def test_dialects(tmp_path, name, text, labels):
    assert [label for _, label in read(put(tmp_path, {name: text}))] == labels


def test_rejected_rows_keep_their_line_numbers(tmp_path):
    text = 'a.jgp,typo\n\nb.jpg,\nc.jpg,"two\nlines"\nd.jpg,fine\n'
    rows = [(row.number, row.problem) for row in read_source(put(tmp_path, {"a.csv": text}))]
    broken = "line break or control character in the label"
    assert rows == [(1, "no image file name"), (3, "no label"), (4, broken), (6, None)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a.jpg,café".encode("cp1252"), "not UTF-8"),
        ("a.txt", "a.jpg\tb".encode("utf-16"), "not UTF-8"),
        ("a.json", '{"a.jpg": "café"}'.encode("cp1252"), "not UTF-8"),
        ("a.csv", "file,label,text\na.jpg,3,b\n", "which of 'label', 'text'"),
        ("a.txt", "a.jpg\tb\t0.9\n", "3 columns and no header"),
        ("a.csv", "file,label\na.jpg,b,0.9\nb.jpg,c,0.8\n", "more fields than the header"),
        ("a.csv", 'id,file,label\n1,a.jpg,"b\n2,b.jpg,c\n', "line 2 has a stray quote"),
        ("a.txt", "a.jpg\nb.jpg\n", "has no labels"),
        ("a.txt", "a\tb\n", "with its extension"),
        ("a.json", '{"a.jpg": "b",}', "not valid JSON"),
        ("a.json", '{"b": 1}', "neither"),
        ("a.parquet", "PAR1", "not a whole parquet file"),
        ("a.xlsx", "PK", "CSV UTF-8"),
        ("a.txt", "\n", "is empty"),
    ],
)
def test_an_unusable_file_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(StrcrError, match=message):
        read(put(tmp_path, {name: content}))


@given(
    st.sampled_from(["a.txt", "a.csv", "a.json", "a.jsonl"]),
    st.lists(st.sampled_from(["a.jpg", "text", "sep=", '"a.jpg"', "\0", *' \t\n\r,;"{}[]:\\1'])).map("".join),
)
def test_no_text_gives_a_traceback(name, text):
    with tempfile.TemporaryDirectory() as folder:
        file = put(Path(folder), {name: text})
        try:
            assert all(row.problem or (row.image and row.label) for row in read_source(file))
        except StrcrError as error:
            assert name in str(error)


def test_a_column_can_be_named(tmp_path):
    file = put(tmp_path, {"a.csv": "file,label,Text\na.jpg,3,b\n"})
    assert read(file, label_column="text") == [("a.jpg", "b")]


def test_parquet_shards_embed_their_images(tmp_path):
    for shard, labels in enumerate([LABELS, ["last", None]]):
        images = [{"bytes": b"%d" % shard, "path": "a.png"}] * len(labels)
        columns = {"image": images, "label": list(range(len(labels))), "text": labels}
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / f"train-0000{shard}-of-00002.parquet")
    assert read(tmp_path) == [*((b"0", label) for label in LABELS), (b"1", "last"), (b"1", "no label")]
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "test-00000-of-00001.parquet")
    with pytest.raises(StrcrError, match="several label files"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("listed", "found"),
    [
        ("a.jpg", "set/a.jpg"),
        ("a.jpg", "set/imgs/a.jpg"),
        ("a.jpg", "set/words/a.jpg"),
        ("a.jpg", "images/a.jpg"),
        ("set/rec/a.jpg", "set/rec/a.jpg"),
        ("café.jpg", unicodedata.normalize("NFD", "set/café.jpg")),
    ],
)
def test_images_are_found_where_tools_put_them(tmp_path, listed, found):
    (row,) = read_source(put(tmp_path, {"set/gt.txt": f"{listed}\tb", found: "image"}))
    assert Path(row.image).samefile(tmp_path / found)


def test_images_are_not_guessed(tmp_path):
    file = put(tmp_path, {"gt.txt": "a.jpg\tb", "train/a.jpg": "", "test/a.jpg": ""})
    with pytest.raises(StrcrError, match="--images"):
        read(file)
    assert read(file, images=tmp_path / "test") == [("test/a.jpg", "b")]
    assert read(put(tmp_path, {"validation/gt.txt": "a.jpg\tb"})) == [("a.jpg", "b")]  # which is missing
    moved = put(tmp_path, {"moved.txt": "C:\\Users\\Jo\\test\\a.jpg\tb"})
    assert read(moved, images=tmp_path) == [("test/a.jpg", "b")]


def test_a_folder_without_labels_is_its_images_in_order(tmp_path):
    others = {"._b.jpg": "", ".cache/c.jpg": "", "README.txt": "see b.jpg ", "charset.txt": "abc"}
    put(tmp_path, {"b.jpg": "", "a/z.PNG": "", **others})
    (tmp_path / "a" / "circle").symlink_to(tmp_path)
    assert read(tmp_path) == [("a/z.PNG", None), ("b.jpg", None)]
    assert find_images([tmp_path]) == [tmp_path / "a/z.PNG", tmp_path / "b.jpg"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.txt": "a.jpg\tb", "val.txt": "a.jpg\tc"}, "several label files"),
        ({"a.txt": "b"}, "seems to label one image"),
        ({"labels.csv": "z,b"}, "with its extension"),
        ({"words.xlsx": "PK"}, "workbook"),
        ({"words.txt": "a.jpg\tb".encode("utf-16")}, "not UTF-8"),
    ],
)
def test_a_folders_labels_are_dropped_only_on_request(tmp_path, files, message):
    put(tmp_path, {"a.jpg": "", **files})
    with pytest.raises(StrcrError, match=message):
        read(tmp_path)
    assert read(tmp_path, labeled=False) == [("a.jpg", None)]


@pytest.mark.parametrize("pattern", ["{}\t{}", "{} {}", "{},{}", '{}, "{}"'])
@pytest.mark.parametrize("name", ["word_1", "a.pgn"])
def test_a_faulty_first_row_is_not_taken_for_a_header(tmp_path, pattern, name):
    file = put(tmp_path, {"gt.txt": lines(pattern, [(name, "text"), ("b.png", "b"), ("c.png", "c")])})
    assert [label for _, label in read(file)] == ["no image file name", "b", "c"]


def test_joined_files_may_each_have_a_byte_order_mark(tmp_path):
    file = put(tmp_path, {"a.csv": "\ufefffile,text\na.jpg,b\n\ufefffile,text\nb.jpg,c\n"})
    assert read(file) == [("a.jpg", "b"), ("b.jpg", "c")]


def test_another_field_does_not_stand_in_for_a_label_that_is_a_list(tmp_path):
    file = put(tmp_path, {"a.jsonl": '{"file": "a.jpg", "text": ["b"], "language": "en"}'})
    assert read(file) == [("a.jpg", "no label")]
    with pytest.raises(StrcrError, match="no label column 'txet', only 'text', 'language'"):
        read(file, label_column="txet")
