"""Weights from elsewhere: an earlier format, and a model with another charset."""

import json
from pathlib import Path

import pytest
import safetensors
import torch
from safetensors.torch import load_file, save_file
from tiny import END, TINY, crops, lively_model, same
from torch.testing import assert_close

from strcr import StrcrError
from strcr.convert.loading import load_model
from strcr.model.file import save_model
from strcr.model.transfer import carry_over

FORMAT_1 = Path(__file__).parents[1] / "stored/format1/finished"


def header(path):
    with safetensors.safe_open(path, "pt") as file:
        return json.loads(file.metadata()["strcr"])


@torch.no_grad()
def texts(model):
    return model.charset.decode(model(crops(12)).tokens.tolist())


def test_a_format_1_file_opens_unchanged_and_is_saved_in_the_newest_format(tmp_path):
    model = load_model(FORMAT_1)
    assert header(FORMAT_1 / "model.safetensors")["format"] == 1
    assert same(model.state_dict(), load_file(FORMAT_1 / "model.safetensors"))
    save_model(model, tmp_path / "model")
    saved = header(tmp_path / "model")
    assert (saved["format"], saved["architecture"]["image_size"]) == (5, [32, 100])


def test_loading_draws_no_random_weights():
    before = torch.get_rng_state()
    load_model(FORMAT_1)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_file_that_lacks_a_weight_is_refused(tmp_path):
    weights = load_file(FORMAT_1 / "model.safetensors")
    del weights["decoder.key.weight"]
    save_file(weights, tmp_path / "model", {"strcr": json.dumps(header(FORMAT_1 / "model.safetensors"))})
    with pytest.raises(StrcrError, match="damaged"):
        load_model(tmp_path / "model")


@torch.no_grad()
def test_a_reordered_charset_changes_no_prediction():
    model = lively_model()
    carried = carry_over(model, TINY.replace(charset="cb a").architecture)
    assert texts(carried) == texts(model)
    assert_close(carried(crops(12)).confidence, model(crops(12)).confidence)
    assert torch.equal(carried.ctc_head.weight[[6, 7, 5, 4]], model.ctc_head.weight[4:])


def test_new_characters_leave_old_readings_alone_and_can_be_learnt():
    model = lively_model()
    carried = carry_over(model, TINY.replace(charset="жa bёc").architecture)
    assert texts(carried) == texts(model)
    columns, wanted = (
        carried.encode(crops(2)).detach(),
        torch.tensor(carried.charset.encode(["жё", "ёж"])).long(),
    )
    optimizer = torch.optim.Adam(carried.decoder.parameters(), 0.03)
    for _ in range(60):
        states = carried.follow(columns, wanted[:, :3], wanted[:, :3] > 0).states
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(carried.decoder.classify(states).mT, wanted[:, :3]).backward()
        optimizer.step()
    assert carried.charset.decode(carried(crops(2)).tokens.tolist()) == ["жё", "ёж"]
    assert same(model.state_dict(), lively_model().state_dict())


def test_length_size_and_ctc_head_may_change_and_the_networks_shape_may_not():
    model = lively_model()
    changed = TINY.replace(charset="b", max_length=9, image_size="48x160", ctc_head=False).architecture
    carried = carry_over(model, changed)
    assert carried.architecture == changed and carried.ctc_head is None
    assert same(carried.backbone.state_dict(), model.backbone.state_dict())
    assert torch.equal(carried.decoder.classifier.weight[END:], model.decoder.classifier.weight[[END, 6]])
    assert carried(torch.zeros(1, 3, 48, 160)).logits.shape[2] == 5
    first, second = (carry_over(carried, TINY.architecture) for _ in range(2))
    assert same(first.state_dict(), second.state_dict())
    with pytest.raises(StrcrError, match="hidden=16"):
        carry_over(model, TINY.replace(hidden=32).architecture)
