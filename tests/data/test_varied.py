"""`rendering=varied`: lines, codes, old print and blanks, and batches of them."""

import itertools
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import CPU, write_data

from strcr.charset import END
from strcr.config import ASCII, Config
from strcr.data.folder import Data
from strcr.data.synth import Inputs, Renderer, varied
from strcr.data.synth.forms import draw_form
from strcr.data.synth.language import language_of
from strcr.data.synth.strokes import other_forms
from strcr.presets import preset
from strcr.training.feed import feed, open_pools
from strcr.training.ranks import Ranks

LINES = Config().replace(keep_shape=True, max_length=100, rendering="varied")
PARTS = [part for _, part in varied.VARIED.parts]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(PARTS),
    st.sampled_from([ASCII, "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", "абвгд "]),
    st.sampled_from([3, 100]),
    st.integers(),
)
def test_every_text_fits_and_has_single_spaces_only_inside(part, charset, max_length, seed):
    inputs = Inputs.of(LINES.replace(charset=charset, max_length=max_length))
    text = draw_form(Random(seed), part.text, language_of(inputs, 0.7))
    assert 0 < len(text) <= max_length and set(text) <= set(charset)
    assert text == " ".join(text.split())


def test_the_mixture_has_long_lines_single_letters_digits_and_blanks():
    labels = Renderer(varied.VARIED, Inputs.of(LINES), 32).words(0, range(400), 32).labels
    assert max(map(len, labels)) > 60 and {0, 1} <= set(map(len, labels))
    assert any(label.isdigit() and len(label) > 6 for label in labels)


def test_hints_hold_in_every_part_but_blanks():
    inputs = Inputs.of(LINES.replace(pattern=r"\d\d"))
    labels = Renderer(varied.VARIED, inputs, 32).words(0, range(60), 32).labels
    assert all(len(label) == 2 and label.isdigit() for label in labels if label)


def test_a_form_is_shown_for_a_plain_letter_only_if_the_charset_lacks_it():
    face = Renderer(varied.OLD_PRINT, Inputs.of(LINES), 32).faces["fraktur"][0]
    always = replace(varied.OLD_PRINT.text, accent=1, long_s=1)
    assert other_forms(Random(0), always, face, "susus", frozenset("su")) == "ſüſüs"
    assert other_forms(Random(0), always, face, "susus", frozenset("suüſ")) == "susus"


def labeled_batches(config, first_step, count):
    stream = feed(config, open_pools(config, Data(config)), first_step, CPU, Ranks())
    return [batches["labeled"] for batches in itertools.islice(stream, count)]


def test_a_rendered_blank_is_trained_on(monkeypatch):
    monkeypatch.setattr(varied, "VARIED", varied.BLANKS)
    [batch] = labeled_batches(preset("base", labeled_batch=2), 0, 1)
    assert (batch.tokens[:, 0] == END).all() and not batch.skipped


@pytest.mark.parametrize("first_step", [1, 4])
def test_own_and_rendered_crops_take_turns_and_resume(tmp_path, first_step):
    config = preset("base", labeled_batch=4, rendered_share=0.75, data=write_data(tmp_path), charset="abc")
    whole, resumed = labeled_batches(config, 0, 8), labeled_batches(config, first_step, 8 - first_step)
    assert sum(np.allclose(batch.aspects, 100 / 32) for batch in whole) == 2
    for one, other in zip(whole[first_step:], resumed, strict=True):
        assert torch.equal(torch.as_tensor(one.images), torch.as_tensor(other.images))
