import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import TINY

from strcr import Config, StrcrError, preset
from strcr.config import parse_assignments
from strcr.hardware import Hardware
from strcr.presets import PRESETS

PAPER = {
    "labeled_batch": 384,
    "unlabeled_batch": 288,
    "steps": 250_000,
    "warm_steps": 0,
    "ctc_head": False,
    "initialisation": "kaiming",
    "optimizer": "adamw",
    "weight_decay": 0.01,
    "schedule": "one_cycle",
    "learning_rate": 1e-3,
    "rectifier_rate": 1,
    "rise": 0.3,
    "clip_norm": 5,
    "max_length": 25,
    "rectifier_start": "paper",
    "rectifier_stride": 1,
    "labeled_augment": "strong",
    "target_augment": "weak",
    "online_augment": "strong",
    "consistency": True,
    "unlabeled_share": 1,
    "ema_decay": 0.999,
    "threshold": 0.5,
    "temperature": 0.4,
    "consistency_loss": "kl",
    "consistency_weight": 1,
    "level": "character",
    "projection": True,
    "alignment_form": "scatter",
    "alignment_weight": 0.01,
    "alignment_labeled_threshold": 0.6,
    "alignment_unlabeled_threshold": 0.5,
}


def test_paper_preset_is_the_papers_recipe():
    assert {name: getattr(preset("paper"), name) for name in PAPER} == PAPER


@pytest.mark.parametrize("name", ["smoke", "quick", "gpu"])
def test_short_presets_checkpoint_at_least_every_minute(name):
    assert preset(name).checkpoint_seconds <= 60


@pytest.mark.parametrize("name", PRESETS)
def test_preset_survives_json_and_text(name):
    settings = preset(name).settings()
    assert Config().replace(**json.loads(json.dumps(settings))) == preset(name)
    typed = parse_assignments(f"{key}={value}" for key, value in settings.items() if value is not None)
    assert Config().replace(**typed) == preset(name)


def test_settings_can_be_typed_as_text():
    typed = ["learning-rate=1e-4", "projection=false", "optimizer=AdaDelta", "blocks=[1, 0,2,1]", "tag=a=b"]
    assert TINY.replace(**parse_assignments(typed)) == TINY.replace(
        learning_rate=0.0001, projection=False, optimizer="adadelta", blocks=(1, 0, 2, 1), tag="a=b"
    )
    assert TINY.replace(protocol=62).protocol == "62"


def test_mistyped_names_get_a_suggestion():
    with pytest.raises(StrcrError, match="Did you mean 'threshold'"):
        preset("smoke", treshold=0.3)
    with pytest.raises(StrcrError, match="Did you mean 'paper'"):
        preset("papre")
    with pytest.raises(StrcrError, match="key=value"):
        parse_assignments(["steps"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("steps", 0),
        ("steps", "many"),
        ("steps", 1.5),
        ("seed", -1),
        ("threshold", 1.1),
        ("temperature", 0),
        ("ema_decay", 1),
        ("learning_rate", "nan"),
        ("unlabeled_share", 0),
        ("consistency_loss", "huber"),
        ("channels", "8,8"),
        ("charset", "aab"),
        ("charset", "a\n"),
        ("device", "tpu"),
    ],
)
def test_bad_value_is_a_one_line_error_that_names_the_setting(name, value):
    with pytest.raises(StrcrError, match=name) as caught:
        TINY.replace(**{name: value})
    assert "\n" not in str(caught.value)


@given(st.text(max_size=6) | st.floats().map(str) | st.integers().map(str))
def test_any_text_is_accepted_or_refused_by_name(text):
    for name in TINY.settings():
        try:
            config = TINY.replace(**{name: text})
        except StrcrError as error:
            assert name in str(error)
        else:
            assert config.replace() == config


@given(
    st.lists(st.integers(1, 999), min_size=1, max_size=4),
    st.sampled_from([",", " ", ", "]),
    st.sampled_from(["{}", "[{}]", "({})"]),
)
def test_lists_parse_however_they_are_typed(numbers, separator, brackets):
    assert TINY.replace(stem=brackets.format(separator.join(map(str, numbers)))).stem == tuple(numbers)


def test_twin_differs_only_in_having_no_unlabeled_branch():
    assert TINY.supervised_twin().settings() == TINY.settings() | {"consistency": False}


def test_settings_that_cannot_affect_the_weights_are_outside_the_identity():
    twin = TINY.supervised_twin()
    assert TINY.replace(checkpoint_seconds=1, device="auto").effective_settings() == TINY.effective_settings()
    assert twin.replace(threshold=0.9).effective_settings() == twin.effective_settings()
    assert TINY.replace(threshold=0.9).effective_settings() != TINY.effective_settings()


def test_absent_gpu_is_a_clear_error():
    with pytest.raises(StrcrError, match="No device 'cuda:99'"):
        Hardware.choose("cuda:99")


def test_a_charset_may_have_joiners_and_a_refusal_names_the_character():
    assert TINY.replace(charset="می\u200c\u200d").charset == "می\u200c\u200d"
    for charset, message in {
        "aba": r"'a' \(U\+0061\), more than once",
        "a\u00a0": r"U\+00A0\), which",
    }.items():
        with pytest.raises(StrcrError, match=message):
            TINY.replace(charset=charset)


def test_a_long_charset_is_shown_by_its_start_and_size():
    config = Config(charset="".join(map(chr, range(0x4E00, 0x4E00 + 2000))))
    assert config.shown("charset") == config.charset[:40] + "… (2,000 characters)"
    assert Config().shown("charset") == Config().charset
