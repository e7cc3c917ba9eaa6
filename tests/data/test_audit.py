import io
import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import HOSTILE, png, words, write_lmdb
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from strcr.cli import main
from strcr.data.audit import audit
from strcr.data.audit.likeness import Index, Sketch
from strcr.errors import StrcrError
from strcr.presets import preset

BOX = np.array([10, 10, 150, 54])


def scene(text, ink="#202040", paper="#d0c0a0", **style):
    image = Image.new("RGB", (160, 64), paper)
    ImageDraw.Draw(image).text((80, 32), text, ink, ImageFont.load_default(38), anchor="mm", **style)
    return image


def crop(text, **style):
    return scene(text, **style).crop(BOX.tolist())


def encoded(image, kind="png", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def found(crops, known):
    return [match[:2] for match in Index(list(map(Sketch.of, known))).matches(list(map(Sketch.of, crops)))]


@pytest.fixture
def leaky(tmp_path):
    """Test crop 2 is, altered, unlabeled crop 31. Validation has one picture under two labels."""
    root, copy = tmp_path / "data", scene("Hotel").crop((BOX + 2).tolist()).resize((100, 32))
    write_lmdb(root / "unlabeled", [*words(1, 30)[0], encoded(copy, "jpeg", quality=50)])
    write_lmdb(root / "validation", [encoded(crop("Open"))] * 2, ["Open", HOSTILE])
    write_lmdb(root / "test" / "signs", [encoded(crop("Exit")), encoded(crop("Hotel"))], ["Exit", "Hotel"])
    return root


@given(
    st.lists(st.integers(-3, 3), min_size=4, max_size=4),
    st.floats(0.6, 2),
    st.floats(0.6, 1.2),
    st.integers(40, 95),
)
def test_an_altered_copy_is_found(shift, scale, brightness, quality):
    copy = scene("Market").crop((BOX + shift).tolist())
    copy = ImageEnhance.Brightness(copy.resize([round(side * scale) for side in copy.size])).enhance(
        brightness
    )
    copy = Image.open(io.BytesIO(encoded(copy, "jpeg", quality=quality)))
    assert found([crop("Garden"), copy], [crop("Hotel"), crop("Exit"), crop("Market")]) == [(1, 2)]


def test_another_picture_of_a_word_is_no_copy():
    others = [
        crop("2016"),
        crop("2010", paper="#70c0f0"),
        crop("2010", ink="#d0c0a0", paper="#202040"),
        crop("2010", ink="#0050d0"),
        crop("2010", stroke_width=2),
    ]
    assert found([*others, crop("2010")], [crop("2010")]) == [(5, 0)]


def test_blank_crops_are_no_leak(tmp_path):
    ramp = np.tile(np.linspace(40, 200, 100).astype(np.uint8), (32, 1))
    noise = np.random.default_rng(0).normal(128, 3, (2, 32, 100)).astype(np.uint8)
    write_lmdb(tmp_path / "unlabeled", [png(ramp), png(ramp * 0), png(noise[0])])
    write_lmdb(tmp_path / "test" / "a", [png(ramp + 9), png(ramp * 0), png(noise[1])], ["a"] * 3)
    result = audit(tmp_path)
    assert not result.leaks and result.sets["unlabeled"].flagged["blank"][:2] == [1, 2]


def test_each_problem_names_its_crops(tmp_path):
    word = crop("Open")
    rows = [
        (encoded(word), "Open"),
        (encoded(word, "bmp"), "Open"),
        (encoded(word), "Oper"),
        (b"not an image", "café é"),
        (None, "x" * 26),
        (encoded(word.resize((20, 7))), None),
        (encoded(word.resize((20, 41))), "a"),
        (encoded(word.resize((2000, 32))), "b"),
    ]
    result = audit(write_lmdb(tmp_path / "set", *zip(*rows, strict=True)))
    assert result.sets["set"].flagged == {
        "exact duplicate": [2, 3],
        "duplicate with another label": [3],
        "corrupt image": [4],
        "character outside the charset": [4],
        "missing image": [5],
        "label longer than max_length": [5],
        "no label": [6],
        "under 8 pixels high": [6],
        "over 2 times as high as wide": [7],
        "over 16 times as wide as high": [8],
    }
    assert result.sets["set"].outside_charset == {"é": 2}
    assert "8 crops, 7 labeled, lengths 1 to 26, median 4" in str(result) and "not sought" in str(result)


def test_json_has_leaks_conflicts_and_the_chosen_charset(leaky, capsys):
    assert main(["audit", str(leaky), "--json", "--set", "charset=Exit"]) == 0
    result = json.loads(capsys.readouterr().out)
    (leak,) = result["leaks"]
    assert leak["crop"] == {"set": "unlabeled", "number": 31}
    assert leak["original"] == {"set": "test/signs", "number": 2}
    assert [pair["crop"] for pair in result["conflicts"]] == [{"set": "validation", "number": 2}]
    assert result["sets"]["test/signs"]["outside_charset"] == dict.fromkeys("Hoel", 1)


def test_the_command_needs_no_torch(leaky):
    code = "import sys, strcr.cli; assert not strcr.cli.main(); assert 'torch' not in sys.modules"
    text = subprocess.check_output([sys.executable, "-c", code, "audit", leaky], text=True)
    assert "1 of 2 (50.00%)" in text and "unlabeled #31 ~ test/signs #2" in text


def test_a_test_set_copied_into_training_is_reported_not_refused(tmp_path):
    for role in ("labeled", "test"):
        write_lmdb(tmp_path / role, [encoded(crop("Exit")), encoded(crop("Open"))], ["Exit", None])
    result = audit(tmp_path)
    assert len(result.leaks) == len(result.duplicates) == 2


def test_crops_in_files_are_named(tmp_path):
    for name in ("a.png", "b.png"):
        crop("Open").save(tmp_path / name)
    (tmp_path / "gt.txt").write_text("a.png\tOpen\nb.png\tShut\n")
    assert f"duplicate with another label: {tmp_path / 'b.png'}" in str(audit(tmp_path / "gt.txt"))
    with pytest.raises(StrcrError, match="does not exist"):
        audit(tmp_path / "none")


def test_the_view_shows_pairs_side_by_side(leaky):
    from strcr.workbench.views import DataAudit

    view = DataAudit(preset("smoke", data=leaky))
    assert view.sets_table()["crops"].tolist() == [31, 2, 2]
    assert ["unlabeled", "near-duplicate of a test crop", 1, "#31"] in view.problems_table().values.tolist()
    (axes,) = view.pairs_figure().axes
    assert len(axes.images) == 3 and f"{HOSTILE} | Open" in [text.get_text() for text in axes.texts]
    assert [text.get_text() for text in view.lengths_figure().axes[0].get_legend().texts] == [
        "validation",
        "test",
    ]


def test_the_view_takes_simulated_data_and_a_set_without_labels(leaky):
    from strcr.workbench.views import DataAudit

    config = preset("smoke", simulated_words=100, image_size="32x128")
    assert DataAudit(config).findings()[0].startswith("No near-duplicate of the 25 test crops")
    assert DataAudit(config, leaky / "unlabeled").lengths_figure().axes[0].texts[0].get_text() == "no labels"


def test_a_label_can_be_both_too_long_and_outside_the_charset(tmp_path):
    write_lmdb(tmp_path / "set", [encoded(crop("Hotel"))], ["Hôtel"])
    flagged = audit(tmp_path / "set", preset("quick", max_length=3)).sets["set"].flagged
    assert flagged == {"label longer than max_length": [1], "character outside the charset": [1]}
