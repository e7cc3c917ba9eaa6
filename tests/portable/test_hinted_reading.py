"""Hints and turning over, from the rules to the commands."""

import dataclasses
import json
import re

import numpy as np
import pytest
import torch
from conftest import png, write_lmdb
from scenes import drawn
from tiny import CPU, END, lively_model, pixels

from strcr import Recognizer, StrcrError
from strcr.charset import Charset
from strcr.cli import main
from strcr.config import ASCII
from strcr.convert.loading import load_model
from strcr.evaluation.recognizer import as_tensor
from strcr.hints import Hints, compile_hints, with_hints
from strcr.model.file import save_model
from strcr.model.greedy_ctc import find_characters
from strcr.portable.description import Description, TurnOver
from strcr.portable.reading import BaseReader
from strcr.portable.step_search import best_word
from strcr.portable.words import NO_FIT, Outputs

CHARSET = Charset(ASCII, 25)


class Scripted(BaseReader):
    """A CTC network that emits given columns, and others for the crop upside down."""

    def __init__(self, upright, turned="", **hints):
        description = Description(ASCII, (2, 2), 25, False, 3, turn_over=TurnOver(0.95, 30, 0.5), is_ctc=True)
        super().__init__(with_hints(description, **hints))
        self.columns, self.passes = (upright, turned), 0

    def backend(self, images):
        self.passes += 1
        columns = [each for column in self.columns[int(images[0, 0, 0, 0] > 0)] for each in ("", column)]
        logits = torch.full((1, len(columns) + 1, len(CHARSET)), -25.0)
        for row, column in zip(logits[0], [*columns, ""], strict=True):
            for symbol, probability in ({column: 1} if isinstance(column, str) else column).items():
                row[CHARSET.symbols.index(symbol) if symbol else 0] = np.log(probability)
        tokens, probabilities, _ = (each.numpy() for each in find_characters(logits, 25))
        return Outputs(tokens, probabilities, probabilities.prod(1), logits.numpy().__getitem__)

    def step(self, columns, tokens, memory):
        raise NotImplementedError

    @property
    def word(self):
        text, confidence, problem, *_ = self.read(np.array([[0, 0], [255, 255]], np.uint8))[0]
        return text, round(confidence, 2), problem


@pytest.mark.parametrize(
    ("columns", "pattern", "expected"),
    [
        ("ab-12", r"[A-Z]+\d+", ("AB12", 1, None)),
        ("12-34", r"\d{4}", ("1234", 1, None)),
        ("1 500", r"\d+", ("1500", 1, None)),
        (["1", {"O": 0.8, "0": 0.2}], r"\d+", ("10", 0.2, None)),
        (["1", "2", {"x": 0.8, "": 0.2}], r"\d+", ("12", 0.25, None)),
        (["1", {",": 0.8, ".": 0.2}, "5"], r"\d+\.\d+", ("1.5", 0.2, None)),
        ("1.50", r"\d+", ("1.50", 0, NO_FIT)),
        ("1.50kg", r"\d+kg", ("1.50kg", 0, NO_FIT)),
        ("-5", r"\d+", ("-5", 0, NO_FIT)),
        ("BISTRO", r"[A-Z]{4}\d\d", ("BISTRO", 0, NO_FIT)),
        ([{"O": 0.6, "0": 0.4}] * 3, r"\d+", ("OOO", 0, NO_FIT)),
        ([{"": 0.6, "1": 0.4}], r"\d", ("", 0, NO_FIT)),
    ],
)
def test_hints_correct_a_reading_or_report_it(columns, pattern, expected):
    assert Scripted(columns, pattern=pattern).word == expected


def doubted(text, probability):
    others = dict.fromkeys("!@#$%^&*", (1 - probability) / 8)
    return [{text[0]: probability, **others}, *text[1:]]


@pytest.mark.parametrize(
    ("upright", "turned", "text", "passes"),
    [
        (doubted("ZLX", 0.4), "X12", "X12", 2),
        (doubted("1", 0.9), "1503", "1503", 2),
        (doubted("6.00", 0.9), doubted("009", 0.99), "6.00", 2),
        (doubted("6.00", 0.96), "009", "6.00", 1),
        (doubted("NO", 0.2), "ON", "NO", 2),
        (doubted("ZLX", 0.2), doubted("X12", 0.45), "ZLX", 2),
        (doubted("ZLX", 0.4), doubted("X12", 0.7), "ZLX", 2),
    ],
)
def test_a_crop_is_turned_over_only_for_a_far_better_reading(upright, turned, text, passes):
    reader = Scripted(upright, turned)
    assert (reader.word[0], reader.passes) == (text, passes)


def test_turned_readings_are_compared_under_the_hints():
    assert Scripted("ZLX", "X12", pattern=r"X\d+").word == ("X12", 1, None)
    assert Scripted(doubted("X12", 0.2), "ZLX", pattern=r"X\d+").word == ("X12", 0.2, None)


@torch.no_grad()
def test_the_search_by_steps_finds_the_likeliest_entry():
    model, lexicon = lively_model(), [" abc", "bb", "c a", "cab", "bbbbbb", "aaaaaaa"]
    recognizer, automaton = Recognizer(model, CPU), compile_hints(model.charset, lexicon=lexicon)
    tokens = torch.tensor(model.charset.encode(lexicon[:-1])).long()  # the last is too long
    for columns in model.encode(as_tensor(pixels(6), CPU.device)):
        logits = model.classify(model.follow(columns.expand(5, -1, -1), tokens, tokens > 0).states)
        chances = logits.softmax(2).gather(2, tokens[..., None])[..., 0].where(tokens >= END, 1).prod(1)
        word = best_word(recognizer.step, columns.numpy(), model.memory_width, 6, automaton)
        assert (word.text, word.confidence) == (
            lexicon[chances.argmax()],
            pytest.approx(chances.max().item(), 1e-3),
        )


def test_a_models_own_hints_apply_until_replaced_or_dropped(tmp_path):
    model, image = load_model("pretrained"), drawn("MODERN")
    model.hints = Hints(pattern=r"\d+")
    save_model(model, path := tmp_path / "model")
    assert Recognizer(model, CPU).read(image)[0][:3] == ("MODERN", 0, NO_FIT)
    assert Recognizer.load(path, own_hints=False).read(image) == Recognizer.load().read(image)
    [word] = Recognizer.load(path, lexicon=["modern", "modem"]).read(image)
    assert word.text == "modern" and word.confidence > 0.5 and len(word.character_confidences) == 6


def test_the_commands_take_hints_and_a_misfit_is_wrong_but_readable(tmp_path, capsys):
    texts = ["MODERN", "Restaurant"]
    crops = str(write_lmdb(tmp_path / "set", [png(np.asarray(drawn(text))) for text in texts], texts))
    assert main(["read", crops, "--pattern", "[a-z]{6}"]) == 1
    printed = capsys.readouterr()
    assert re.findall("\t(.*)\t", printed.out) == ["modern"] and NO_FIT in printed.err
    assert main(["eval", crops, "--pattern", "[a-z]{6}", "--json"]) == 0
    pooled = json.loads(capsys.readouterr().out)["pooled"]
    assert (pooled["accuracy"], pooled["unreadable"]) == (50, 0)


def test_a_network_that_cannot_follow_hints_says_so():
    with pytest.raises(StrcrError, match="cannot follow hints"):
        with_hints(dataclasses.replace(lively_model().description, memory_width=0), charset="a")
