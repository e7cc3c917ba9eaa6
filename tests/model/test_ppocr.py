"""The network ppocr with random weights, and greedy CTC."""

import dataclasses
import itertools

import pytest
import torch
from torch.testing import assert_close

from strcr import StrcrError
from strcr.charset import END, FIRST_CHARACTER, PAD, START, UNKNOWN
from strcr.config import Architecture
from strcr.model.greedy_ctc import find_characters, read_greedily
from strcr.model.kinds import new_network
from strcr.model.transfer import carry_over

ARCHITECTURE = Architecture(network="ppocr", charset="abc ", image_size=(48, 64), max_length=12)
A, B = FIRST_CHARACTER, FIRST_CHARACTER + 1


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def texts(model, columns):
    return model.charset.decode(model.read(columns).tokens.tolist())


def with_charset(model, charset):
    return carry_over(model, dataclasses.replace(ARCHITECTURE, charset=charset))


@pytest.fixture
def model():
    return new_network(ARCHITECTURE).eval()


@pytest.mark.parametrize("width", [8, 37, 200])
def test_a_column_stands_for_8_pixels_in_either_mode(model, width):
    crops = (128 + 40 * randn(2, 3, 48, width)).clamp(0, 255).byte()
    columns = model.encode(crops)
    assert columns.shape == (2, (width + 3) // 8, 120)
    assert_close(model.train().encode(crops[:1].float()), columns[:1])


def test_another_height_is_refused():
    with pytest.raises(StrcrError, match="48 high, not 32"):
        new_network(Architecture(network="ppocr"))


@torch.no_grad()
def test_only_the_blank_and_characters_are_emitted(model):
    model.classifier.bias[[UNKNOWN, START, END]] = 100
    assert model.classify(randn(2, 9, 120)).softmax(2)[..., [UNKNOWN, START, END]].max() == 0


def test_a_character_is_the_surest_column_of_its_run():
    best = torch.tensor([[A, A, PAD, A, B, B], [PAD] * 6])
    logits = torch.nn.functional.one_hot(best, 6) * torch.tensor([2.0, 5, 9, 3, 4, 1])[:, None]
    reading = read_greedily(logits, max_length=9)
    assert reading.tokens.tolist() == [[A, A, B, END], [END] * 4]
    assert torch.equal(reading.logits[0, :3], logits[0, [1, 3, 4]])
    assert torch.equal(reading.attention[0, :3], torch.eye(6)[[1, 3, 4]])
    assert_close(
        reading.confidence, torch.stack([logits[0, [1, 3, 4]].softmax(1).amax(1).prod(), torch.tensor(1 / 6)])
    )
    assert read_greedily(logits, max_length=3).tokens[0].tolist() == [A, A, B, END]
    assert END not in read_greedily(logits, max_length=2).tokens[0]
    assert read_greedily(logits, 9, length=8).tokens[0].tolist() == [A, A, B] + [END] * 5
    assert read_greedily(logits, 9, length=1).tokens.tolist() == [[A], [END]]


def test_reading_nothing_has_no_confidence():
    logits = 50.0 * torch.nn.functional.one_hot(torch.tensor([[A, PAD], [PAD, PAD]]), 6)
    assert find_characters(logits, 9, length=3).probabilities.tolist() == [[1, 1, 1], [0, 1, 1]]


def test_reading_merges_runs_and_drops_blanks(model):
    columns = randn(50, 12, 120)
    paths = model.classify(columns).argmax(2).tolist()
    merged = [[token for token, _ in itertools.groupby(path) if token != PAD] for path in paths]
    assert texts(model, columns) == model.charset.decode(merged)


def test_the_loss_is_ctc_per_character_and_too_long_a_text_counts_nothing(model):
    logits = model.classify(randn(2, 2, 120))
    tokens = torch.tensor(model.charset.encode(["ab", "abc"])).long()
    only_path = logits[0].log_softmax(1)[[0, 1], [A, B]].sum()
    assert_close(model.supervised_loss(None, logits, tokens), {"supervised": -only_path / 5})


def test_a_smaller_charset_cuts_the_output_layer(model):
    columns = randn(2, 9, 120)
    kept = [*range(FIRST_CHARACTER), B, A]
    assert_close(with_charset(model, "ba").classify(columns), model.classify(columns)[..., kept])


def test_new_characters_change_no_reading_and_can_be_learnt(model):
    with torch.no_grad():
        model.classifier.bias[END] = 100  # a row that is never emitted must not count
    columns, carried = randn(20, 6, 120), with_charset(model, "жabc ё")
    assert texts(carried, columns) == texts(model, columns)
    columns, wanted = columns[:2], ["жёa", "ёж"]
    tokens = torch.tensor(carried.charset.encode(wanted)).long()
    optimizer = torch.optim.Adam(carried.parameter_groups().by_class, 0.03)
    for _ in range(40):
        logits = carried.classify(carried.follow(columns, tokens, tokens != PAD).states)
        optimizer.zero_grad()
        carried.supervised_loss(columns, logits, tokens)["supervised"].backward()
        optimizer.step()
    assert texts(carried, columns) == wanted
