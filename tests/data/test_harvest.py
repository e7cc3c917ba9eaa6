import importlib.util
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import png, write_lmdb
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scenes import drawn

from strcr.cli import main
from strcr.data.audit.sets import open_sets
from strcr.data.harvest import Detector, find_words, harvest, origin_of
from strcr.data.harvest.boxes import cut_out, enclose, sides, upright
from strcr.data.harvest.order import in_reading_order
from strcr.data.harvest.words import split_line
from strcr.data.images import open_image
from strcr.data.stored import open_set
from strcr.errors import StrcrError

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
packaged = pytest.mark.skipif(not importlib.util.find_spec("rapidocr"), reason="needs the extra `dev`")

WORDS = ["FRESH", "bread", "TODAY"]


def sign(size=(640, 480), letters=44, ink="black", paper="white"):
    """A photo of one line, and its words' left, top, right and bottom."""
    photo, font = Image.new("RGB", size, paper), ImageFont.load_default(letters)
    draw, x, places = ImageDraw.Draw(photo), 90, []
    for word in WORDS:
        draw.text((x, 200), word, ink, font)
        places.append(draw.textbbox((x, 200), word, font))
        x += font.getlength(word) + 0.35 * letters
    return photo, np.array(places, float)


def assert_on(boxes, places):
    found = np.array([[*box.min(0), *box.max(0)] for box in boxes])
    assert found.shape == places.shape
    assert abs(found - places).max() < 0.3 * (places[0, 3] - places[0, 1])


def toy_detector(path, shape="1, 3, H, W", ending="y = Clip(spread, zero, one)"):
    """Takes whatever is dark for text."""
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 13]>
        toy (float[{shape}] x) => (float[N, C, h, w] y) <float zero = {{0}}, float one = {{1}}> {{
            grey = ReduceMean <axes = [1]> (x)
            dark = Neg(grey)
            spread = MaxPool <kernel_shape = [1, 31], pads = [0, 15, 0, 15]> (dark)
            {ending}
        }}"""
    )
    onnx.save(model, path)
    return path


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    sign()[0].save(tmp_path / "photos" / "sign.png")
    return tmp_path / "photos"


@pytest.fixture
def toy(tmp_path):
    return toy_detector(tmp_path / "toy.onnx")


@given(st.integers(-44, 44), st.integers(20, 200), st.integers(20, 200))
def test_a_box_starts_at_the_top_left_of_its_points(degrees, width, height):
    angle = np.radians(degrees)
    corners = upright(width, height) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    assert abs(enclose(corners) - 0.5 - corners).max() < 0.75


def test_a_level_box_is_cut_out_exactly_and_a_high_one_is_shrunk():
    photo = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    box = enclose(np.array([[10, 20], [49, 20], [49, 39], [10, 39]]))
    assert (cut_out(photo, box, 100) == photo[20:40, 10:50]).all()
    assert cut_out(photo, box, 10).shape == (10, 20, 3)


@pytest.mark.parametrize("colours", [("black", "white"), ("white", "navy"), ("#ff0000", "#008200")])
def test_a_line_is_split_at_its_spaces(colours):
    photo, places = sign(ink=colours[0], paper=colours[1])
    line = upright(places[-1, 2] - 70, 60) + np.float32([80, 198])
    assert_on(split_line(np.asarray(photo), line), places)


def test_a_line_without_letters_stays_whole():
    line = upright(200, 30) + 20
    assert np.array_equal(split_line(np.zeros((99, 300, 3), np.uint8), line), [line])


@pytest.mark.parametrize("shape", ["1, 3, H, W", "1, 3, 320, 640"])
def test_a_users_detector_may_have_a_fixed_size(tmp_path, shape):
    photo, places = sign()
    assert_on(find_words(photo, Detector(toy_detector(tmp_path / "toy.onnx", shape))), places)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"ending": "y = Identity(spread)"}, "output runs from -1 to"),
        ({"ending": "y = Abs(x)"}, r"output has the shape \[1, 3,"),
        ({"shape": "1, 1, H, W"}, "failed on an input"),
    ],
)
def test_an_unfit_detector_is_told_the_contract(photos, tmp_path, fault, message):
    with pytest.raises(StrcrError, match=f"{message}.*BGR from -1 to 1"):
        harvest(photos, tmp_path / "words", toy_detector(tmp_path / "toy.onnx", **fault))
    assert not (tmp_path / "words").exists()


def test_a_missing_detector_is_named(photos, monkeypatch):
    with pytest.raises(StrcrError, match="not an ONNX model"):
        Detector(photos / "sign.png")
    with pytest.raises(StrcrError, match="no detector file"):
        Detector(photos / "none.onnx")
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(StrcrError, match=r"\[harvest\]"):
        Detector()


def test_bad_photos_are_reported_and_the_rest_stored(photos, toy, tmp_path, capsys):
    (photos / "broken.jpg").write_bytes(b"\xff\xd8 and no more")
    for size in ((1, 1), (9000, 3)):
        Image.new("RGB", size, "white").save(photos / f"{size[0]}.png")
    command = ["harvest", str(photos), str(tmp_path / "words"), "--detector", str(toy)]
    assert main(command) == 0
    out, err = capsys.readouterr()
    assert "3 word crops" in out and "1 with words, 2 without, 1 unreadable" in out and "broken.jpg" in err
    stored = open_set(tmp_path / "words")
    assert stored.labels(np.arange(len(stored))) == [None] * 3
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0


def test_no_word_is_an_error_that_keeps_the_old_store(photos, toy, tmp_path):
    harvest(photos, tmp_path / "words", toy)
    Image.new("RGB", (300, 200), "white").save(photos / "sign.png")
    with pytest.raises(StrcrError, match="No word was found"):
        harvest(photos, tmp_path / "words", toy, overwrite=True)
    assert len(open_set(tmp_path / "words")) == 3


def test_exif_rotation_is_applied(toy, tmp_path):
    photo, places = sign()
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    assert_on(find_words(tmp_path / "phone.jpg", Detector(toy)), places)


def test_harvest_needs_no_torch_and_never_imports_rapidocr(photos, toy, tmp_path):
    own = [] if importlib.util.find_spec("rapidocr") else ["--detector", str(toy)]
    code = "import sys, strcr.cli; assert not (strcr.cli.main() or {'torch', 'rapidocr'} & {*sys.modules})"
    subprocess.run([sys.executable, "-c", code, "harvest", photos, tmp_path / "words", *own], check=True)


@packaged
def test_turned_words_are_stored_upright(tmp_path):
    photo, places = sign()
    photo.rotate(25, Image.Resampling.BICUBIC, fillcolor="white").save(tmp_path / "turned.png")
    harvest(tmp_path / "turned.png", tmp_path / "words")
    stored = open_set(tmp_path / "words")
    for (image, _), place in zip(stored.records(np.arange(len(stored))), places, strict=True):
        inks = [ImageOps.invert(each.convert("L")) for each in (open_image(image), photo.crop(tuple(place)))]
        tight = [np.ravel(ink.crop(ink.point(lambda v: v > 128).getbbox()).resize((30, 10))) for ink in inks]
        assert np.corrcoef(tight)[0, 1] > 0.85


@packaged
def test_a_big_photo_gives_its_small_and_its_large_words_once():
    photo, places = sign((3000, 2000), letters=30)
    ImageDraw.Draw(photo).text((500, 900), "BAKERY", "black", ImageFont.load_default(450))
    *small, large = find_words(photo)
    assert_on(small, places)
    assert sides(large)[0] > 1500


def test_the_view_draws_each_word(photos, toy):
    from strcr.workbench.views import detected_words

    (photos / "$broken$.jpg").write_bytes(b"")
    broken, good = detected_words(photos, detector=toy).axes
    assert broken.get_title("left") == "$broken$.jpg: corrupt image"
    assert good.get_title("left") == "sign.png: 3 found" and len(good.patches) == 6


def test_crops_keep_their_photo_and_box_and_lines_may_stay_whole(photos, toy, tmp_path):
    harvest(photos, tmp_path / "words", toy)
    origins = [origin_of(tmp_path / "words", index) for index in range(3)]
    assert {origin.photo for origin in origins} == {photos / "sign.png"}
    assert_on([origin.box for origin in origins], sign()[1])
    assert origin_of(write_lmdb(tmp_path / "other", [png(np.asarray(drawn("a")))]), 0) is None
    assert main(["harvest", str(photos), str(tmp_path / "lines"), "--detector", str(toy), "--lines"]) == 0
    assert len(open_set(tmp_path / "lines")) == 1


@pytest.mark.parametrize("degrees", [0, 12, -12])
def test_rows_are_read_from_the_left_even_on_a_tilted_page(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    corners = [(0, 3), (400, 0), (0, 40), (400, 44)]
    boxes = [(upright(150, 30) + corner) @ [[cos, sin], [-sin, cos]] for corner in corners]
    assert np.array_equal(in_reading_order(boxes[::-1]), boxes)


def test_sets_among_the_photos_are_used_as_sets(photos, toy, tmp_path):
    for name in ("test", "Labeled", "checked", "validation", "train"):
        (photos / name).mkdir()
        drawn("FRESH").save(photos / name / "a.png")
    for name in ("test", "Labeled"):
        (photos / name / "gt.txt").write_text("a.png\tFRESH\n")
    (photos / "val.txt").write_text("checked/a.png\tFRESH\n")
    for _ in range(2):
        result = harvest(photos, tmp_path / "data" / "unlabeled", toy, overwrite=True)
        assert list(result.words) == [photos / "sign.png", photos / "train" / "a.png"]
        assert sorted(open_sets(tmp_path / "data")) == ["labeled", "test/test", "unlabeled", "validation"]
    assert "validation was neither harvested nor used" in result.notes[-1]
    assert "make it the" in harvest(photos, tmp_path / "words", toy).notes[0]


@pytest.mark.parametrize("kind", ["tsv", "jsonl", "csv"])
def test_photos_are_read_with_boxes_that_never_pass_for_labels(
    photos, toy, tmp_path, monkeypatch, capsys, kind
):
    monkeypatch.setenv("STRCR_PPOCR", str(toy.rename(tmp_path / "det.onnx")))
    (photos / "broken.jpg").write_bytes(b"")
    out = tmp_path / f"read.{kind}"
    assert main(["read", "--photos", str(photos), "--out", str(out)]) == 1
    assert "broken.jpg: corrupt image" in capsys.readouterr().err
    rows = out.read_text().splitlines()[-3:]
    assert all(word.lower() in row.lower() for word, row in zip(WORDS, rows, strict=True))
    if kind == "jsonl":
        assert_on(np.array([json.loads(row)["box_in_photo"] for row in rows]), sign()[1])
    for options in ([], ["--label-column", "text"]):
        assert main(["import", str(out), str(tmp_path / "set"), *options]) == 1
        assert "readings of whole photos" in capsys.readouterr().err


def test_the_notebook_counts_bad_photos_and_keeps_answers_when_photos_are_added(
    photos, toy, home, monkeypatch
):
    from strcr import Recognizer
    from strcr.labelling import Labelling
    from strcr.workbench import own_crops, photos_table

    monkeypatch.setenv("STRCR_PPOCR", str(toy.rename(toy.with_name("det.onnx"))))
    loop = Labelling(own_crops(None, photos), Recognizer.load())
    question = loop.next("training") or loop.next("test")
    assert question.origin.photo == photos / "sign.png"
    loop.answer(question, "FRESH")
    sign(letters=40)[0].save(photos / "another.png")
    (photos / "broken.jpg").write_bytes(b"")
    shutil.rmtree(home / "runs")
    assert sorted(map(len, open_sets(own_crops(None, photos)).values())) == [1, 6]
    assert photos_table(photos).values.tolist()[-1] == ["unreadable", 1, "broken.jpg (corrupt image)"]
