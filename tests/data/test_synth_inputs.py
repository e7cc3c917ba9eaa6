"""The generator with a user's charset, sizes, fonts, words and backgrounds, and `strcr synth`."""

import io
import shutil
import string
import subprocess
import sys
import unicodedata
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, TTFont
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from strcr.cli import main
from strcr.config import Config
from strcr.data.rendered import RenderedSet
from strcr.data.stored import open_set
from strcr.data.synth import DOMAINS, DomainName, Inputs, Renderer, Words, inputs, render_words
from strcr.data.synth.common import ASSETS
from strcr.data.synth.domains import Text
from strcr.data.synth.language import Language
from strcr.data.synth.text import draw_text
from strcr.data.synth.word_list import read_word_list
from strcr.errors import StrcrError

RUSSIAN = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"
GREEK = "αβγδεζηθικλμνξοπρστυφχψωάέήίόύώ"
ROBOTO = ASSETS / "faces" / "roboto-400.woff2"


def render(count: int = 60, domain: DomainName = "synthetic", **changes: object) -> Words:
    return render_words(domain, 0, 0, count, Config().replace(**changes))


def texts(count: int, **changes: object) -> list[str]:
    rng, language = Random(0), Language(Inputs.of(Config().replace(**changes)), Text.frequency_power)
    return [draw_text(rng, Text(), language) for _ in range(count)]


def make_font(path: Path, inked: str, blank: str = "", boxed: str = "") -> Path:
    """Each inked character is a bar of its own width. A boxed one is a copy of the missing glyph."""
    widths = {".notdef": 900} | {f"g{ord(each)}": 100 + 60 * place for place, each in enumerate(inked)}
    widths |= {f"g{ord(each)}": 0 for each in blank} | {f"g{ord(each)}": 900 for each in boxed}
    glyphs = {}
    for name, width in widths.items():
        pen = TTGlyphPen(None)
        if width:
            pen.moveTo((0, 0))
            for point in ((0, 900), (width, 900), (width, 0)):
                pen.lineTo(point)
            pen.closePath()
        glyphs[name] = pen.glyph()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(widths))
    builder.setupCharacterMap({ord(each): f"g{ord(each)}" for each in inked + blank + boxed})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(widths, (1000, 0)))
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    builder.setupPost()
    builder.save(path)
    return path


@pytest.mark.parametrize(
    "charset",
    [
        string.digits,
        string.ascii_uppercase + string.digits,
        string.ascii_lowercase,
        string.ascii_letters + "äöüßéłÄÖÜ",
        "abc -]^\\",
        RUSSIAN + RUSSIAN.upper() + string.ascii_letters,
        GREEK + "ς" + GREEK.upper(),
    ],
)
def test_every_character_is_common_and_every_face_is_apt(charset: str) -> None:
    counts = Counter("".join(texts(4000, charset=charset)))
    assert set(counts) == set(charset) and min(counts.values()) >= 10
    for domain in DOMAINS:
        assert set("".join(render(60, domain, charset=charset).labels)) <= set(charset)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from("aAiIİıßẞσςΣµÿǅ中9 .-{}"), min_size=2), st.integers(1, 60))
def test_texts_fit_any_charset_and_length(characters: set[str], max_length: int) -> None:
    for text in texts(100, charset="".join(characters), max_length=max_length):
        assert set(text) <= characters and 0 < len(text) <= max_length
        assert text == " ".join(text.split())


def test_a_longer_limit_gives_longer_texts() -> None:
    assert max(map(len, texts(3000, max_length=60))) > 55


def test_the_order_of_the_charset_changes_nothing() -> None:
    assert np.array_equal(render(charset=RUSSIAN).images, render(charset=RUSSIAN[::-1]).images)


@pytest.mark.parametrize("size", [(48, 160), (32, 32), (256, 600), (32, 2048)])
def test_words_have_the_image_size(size: tuple[int, int]) -> None:
    words = render(8, "simulated", image_size=size)
    assert words.images.shape == (8, *size, 3)
    assert np.allclose(words.aspects, render(8, "simulated").aspects, rtol=0.25)
    picked = RenderedSet("simulated", 0, 8).read(np.array([5, 2]), size)
    assert np.array_equal(picked.images, words.images[[5, 2]])


@pytest.mark.parametrize("charset", ["abcאב", "ابت", "कखि", "e\u0301", "ᠠᠡ"])
def test_scripts_that_need_shaping_are_refused(charset: str) -> None:
    with pytest.raises(StrcrError, match=r"right-to-left or joining.*U\+"):
        render(charset=charset)


def test_characters_without_a_glyph_are_named(tmp_path: Path) -> None:
    with pytest.raises(StrcrError, match=r"No built-in font can draw 中 \(U\+4E2D\)\. "):
        render(charset="ab中")
    font = make_font(tmp_path / "bars.ttf", "一二", blank="三", boxed="四")
    with pytest.raises(StrcrError, match=r"draw 三 \S+, 五 \S+, 四 \S+\. "):
        render(charset="一二三四五", fonts=font)
    with pytest.raises(StrcrError, match="Small letters are capitals in bebas"):
        render(fonts=ASSETS / "faces" / "bebas-neue-400.woff2")


def test_a_font_gets_only_texts_that_it_draws_at_a_sensible_size(tmp_path: Path) -> None:
    make_font(tmp_path / "first.ttf", "一二", blank="三")
    make_font(tmp_path / "second.ttf", "三四")
    config = Config().replace(charset="一二三四 ", fonts=tmp_path)
    labels = render_words("synthetic", 0, 0, 80, config).labels
    assert all(set(label) <= set("一二 ") or set(label) <= set("三四 ") for label in labels)
    first, _ = Renderer(DOMAINS["synthetic"], Inputs.of(config), 32).faces["sans"]
    assert 26 <= first.glyph("二").mask.shape[0] <= 30


def test_font_formats_agree_and_a_broken_font_is_named(
    tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    expected = render(fonts=ROBOTO).images
    font = TTFont(ROBOTO)
    for font.flavor, name in (("woff", "a.woff"), (None, "a.TTF")):
        font.save(tmp_path / name)
        assert np.array_equal(render(fonts=tmp_path / name).images, expected)
    collection = TTCollection()
    collection.fonts = [font, TTFont(make_font(tmp_path / "b.ttf", "一"))]
    collection.save(tmp_path / "both.ttc")
    assert set("".join(render(charset="a一", fonts=tmp_path / "both.ttc").labels)) == set("a一")

    (tmp_path / "cut.otf").write_bytes((tmp_path / "a.TTF").read_bytes()[:900])
    with pytest.raises(StrcrError, match=r"cut\.otf"):
        render(fonts=tmp_path / "cut.otf")
    render(fonts=tmp_path)
    assert "cut.otf" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "café\t9\nnew york\t4\n",
        "\ufeffcafé 9\r\n\r\nnew  york 4\r\n",
        "word,count\ncafé,9\n,\nnew\u00a0york,4",
        unicodedata.normalize("NFD", " café; 9 \rnew york; 4.0"),
    ],
)
def test_word_lists_as_people_save_them(tmp_path: Path, text: str) -> None:
    (tmp_path / "words.txt").write_bytes(text.encode())
    assert read_word_list(tmp_path / "words.txt", Config().charset) == [("café", 9), ("new york", 4)]


def test_a_number_in_a_text_is_not_a_frequency(tmp_path: Path) -> None:
    path = tmp_path / "words.txt"
    for lines in (["route 66", "007"], ["1,50", "1,20"], ["room 2", "room 1"]):
        path.write_text("\n".join(lines))
        assert read_word_list(path, Config().charset) == [(line, 1) for line in lines]
    path.write_text("AB 123\nXY 987")
    with pytest.raises(StrcrError, match="end in a number"):
        read_word_list(path, Config().charset)
    path.write_text("AB 123\t1\nXY 987")
    assert read_word_list(path, Config().charset) == [("AB 123", 1), ("XY 987", 1)]


def test_own_words_are_used_and_unfit_ones_counted(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    path = tmp_path / "words.txt"
    path.write_text("Москва\nулица\nKyiv\nдостопримечательность\n", encoding="utf-8")
    labels = Counter(texts(500, charset=RUSSIAN.upper(), words=path, max_length=10))
    assert min(labels["МОСКВА"], labels["УЛИЦА"]) > 120
    assert "2 of the 4 words" in caplog.text and "1 longer than" in caplog.text and "'K'" in caplog.text
    with pytest.raises(StrcrError, match="No word of"):
        render(charset=string.digits, words=path)
    path.write_text("улица", encoding="cp1251")
    with pytest.raises(StrcrError, match="not UTF-8"):
        render(words=path)


def test_words_stand_out_on_own_backgrounds(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    Image.new("RGB", (1500, 1000), (0, 160, 0)).save(tmp_path / "lawn.jpg")
    Image.new("RGB", (1, 1), (0, 160, 0)).save(tmp_path / "dot.png")
    (tmp_path / "broken.jpg").write_bytes((tmp_path / "lawn.jpg").read_bytes()[:700])
    images = render(100, backgrounds=tmp_path).images
    red, green, _ = np.median(images, axis=(1, 2)).T
    assert (green > red + 80).mean() > 0.5
    assert np.ptp(images @ np.array([0.299, 0.587, 0.114]), axis=(1, 2)).min() > 15
    assert "broken.jpg" in caplog.text
    with pytest.raises(StrcrError, match=r"broken\.jpg"):
        render(backgrounds=tmp_path / "broken.jpg")


def test_a_large_folder_of_backgrounds_is_sampled(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(inputs, "MAX_BACKGROUNDS", 3)
    for number in range(9):
        (tmp_path / f"{number}.png").touch()
    assert [path.stem for path in Inputs.of(Config(backgrounds=str(tmp_path))).backgrounds] == list("036")


def test_the_fingerprint_follows_content_and_not_names(tmp_path: Path) -> None:
    def fingerprint(**changes: object) -> str:
        return RenderedSet("synthetic", 0, 10, Config().replace(**changes)).fingerprint

    path = tmp_path / "words.txt"
    path.write_text("one")
    before = fingerprint(words=path)
    assert before == fingerprint(words=shutil.copy(path, tmp_path / "copy.txt"), steps=5)
    path.write_text("other")
    others = [{"words": path}, {}, {"fonts": ROBOTO}, {"max_length": 9}, {"charset": "01"}]
    assert len({before, *(fingerprint(**changes) for changes in others)}) == 6
    assert "OTHER" in render(words=path).labels


def test_synth_writes_crops_of_their_own_shape_without_torch(tmp_path: Path) -> None:
    command = ["synth", str(tmp_path), "--count", "40", "--charset", "0123", "--set", "image_size=48x160"]
    script = f"import sys; from strcr.cli import main; sys.exit(main({command!r}) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
    config = Config().replace(charset="0123", image_size="48x160", rendering="harsh")
    trained_on, expected = (render_words("synthetic", seed, 0, 40, config) for seed in (0, 1))
    images, labels = zip(*open_set(tmp_path).records(np.arange(40)), strict=True)
    widths, heights = zip(*(Image.open(io.BytesIO(image)).size for image in images), strict=True)
    assert list(labels) == expected.labels != trained_on.labels and set(heights) == {48}
    assert np.allclose(widths, 48 * expected.aspects, atol=1)
    assert main(command) == 1
    assert main([*command, "--overwrite", "--count", "5"]) == 0 and len(open_set(tmp_path)) == 5


@pytest.mark.parametrize("option", [["--count", "0"], ["--fonts", "nowhere"], ["--charset", "中"]])
def test_a_refused_synth_leaves_nothing(tmp_path: Path, option: list[str]) -> None:
    assert main(["synth", str(tmp_path / "out"), *option]) == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("setting", ["steps=40", "learning_rate=1", "data=x", "rendered_words=9", "seed=2"])
def test_a_setting_that_synth_would_ignore_is_an_error(
    tmp_path: Path, capsys: pytest.CaptureFixture[str], setting: str
) -> None:
    assert main(["synth", str(tmp_path / "out"), "--count", "2", "--seed", "1", "--set", setting]) == 1
    assert f"{setting.partition('=')[0]} has no effect" in capsys.readouterr().err
