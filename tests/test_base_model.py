"""The shipped model `base` on ordinary print, and the command that writes such a file."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import strcr
from strcr.cli import main
from strcr.model.file import model_file


def printed(text):
    font = ImageFont.load_default(28)
    image = Image.new("RGB", (round(font.getlength(text)) + 16, 44), "white")
    ImageDraw.Draw(image).text((8, 4), text, "black", font)
    return image


@pytest.fixture(scope="module")
def base():
    return strcr.load("base", "cpu")


@pytest.mark.parametrize(
    "text",
    ["7", "NO ENTRY", "12 50", "40000711", "The train to the north leaves from the second platform at noon"],
)
def test_it_reads_spaces_digits_and_lines(base, text):
    assert base.read(printed(text))[0].text == text


def test_it_reads_nothing_on_a_blank(base):
    grain = np.random.default_rng(0).normal(150, 10, (40, 120, 3)).astype(np.uint8)
    words = base.read([printed("   "), grain])
    assert [(word.text, word.problem) for word in words] == [("", None)] * 2


def test_it_reads_a_word_on_its_side_and_not_a_blank(base):
    assert base.read(printed("station").rotate(90, expand=True))[0].text == "station"


def test_it_is_small_and_is_what_its_preset_trains(base):
    assert model_file("base").stat().st_size <= 6_000_000
    assert base.model.architecture == strcr.preset("base").architecture


def test_export_writes_a_model_file_in_half_precision(tmp_path, capsys):
    command = ["export", "--model", "base", str(out := tmp_path / "new" / "small.safetensors")]
    assert main(command) == 0
    assert out.stat().st_size < 1.01 * model_file("base").stat().st_size
    assert strcr.load(out, "cpu").read(printed("NO ENTRY"))[0].text == "NO ENTRY"
    assert main(command) != 0 and "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite", "--pattern", "A"]) != 0 and "own hints" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["adapt", "quick"])
def test_a_run_from_it_keeps_rendering_lines(name):
    assert strcr.preset(name, start_from="base").rendering == "varied"
    assert strcr.preset(name, start_from="base", rendering="plain").rendering == "plain"
