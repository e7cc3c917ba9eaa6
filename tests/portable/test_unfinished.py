"""A word that is longer than the model's max_length."""

import dataclasses
import json

import numpy as np
import pytest
from conftest import png, write_lmdb
from scenes import drawn, upload

import strcr
from strcr.cli import main
from strcr.convert.loading import load_model
from strcr.model.file import save_model
from strcr.model.transfer import carry_over
from strcr.portable.words import UNFINISHED
from strcr.workbench import widgets


@pytest.fixture(autouse=True)
def short(tmp_path, monkeypatch):
    """The shipped model, cut to four characters, in the file `short`."""
    monkeypatch.chdir(tmp_path)
    model = load_model("pretrained")
    save_model(carry_over(model, dataclasses.replace(model.architecture, max_length=4)), tmp_path / "short")


def test_it_has_a_problem_and_no_confidence_even_on_its_side():
    long = drawn("Restaurant")
    fits, *cut = strcr.load("short").read([drawn("Rest"), long, long.rotate(90, expand=True)])
    assert (fits.text, fits.problem) == ("Rest", None) and fits.confidence > 0.5
    assert [word[:3] for word in cut] == [("Resta", 0, UNFINISHED)] * 2


@pytest.mark.parametrize("kind", ["tsv", "jsonl", "csv"])
def test_no_format_passes_it_for_a_word(kind, capsys):
    drawn("Restaurant").save("a.png")
    assert main(["read", "--model", "short", "a.png", "--format", kind]) == 1
    printed = capsys.readouterr()
    assert UNFINISHED in printed.err
    assert printed.out == "" if kind == "tsv" else UNFINISHED in printed.out


def test_it_is_scored_as_a_wrong_reading_and_not_as_an_unreadable_image(tmp_path, capsys):
    write_lmdb(tmp_path / "set", [png(np.asarray(drawn("Restaurant")))], ["Restaurant"])
    assert main(["eval", "--model", "short", "set", "--json", "--readings", "readings.jsonl"]) == 0
    pooled = json.loads(capsys.readouterr().out)["pooled"]
    assert (pooled["accuracy"], pooled["one_minus_ned"], pooled["unreadable"]) == (0, 0, 0)
    assert UNFINISHED in (tmp_path / "readings.jsonl").read_text()


def test_the_upload_widget_warns_of_it():
    panel = widgets.image_reader({"short": strcr.load("short")}, False)
    panel.controls["files"].value = upload(drawn("Restaurant"))
    assert "does not end" in panel.html
