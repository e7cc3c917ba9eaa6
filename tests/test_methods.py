"""A method is only a group of settings, and a network brings those that it needs."""

import itertools

import pytest

from strcr import Config, StrcrError, preset
from strcr.config import BASE, parse_assignments
from strcr.methods import CTC_SETTINGS, METHODS

SMOKE = preset("smoke")


@pytest.mark.parametrize("network", ["trba", "crnn", "vit"])
def test_the_settings_of_each_method_are_told_apart_and_known_by_its_name(network):
    configs = {name: SMOKE.replace(network=network, method=name) for name in METHODS}
    assert [config.method for config in configs.values()] == list(METHODS)
    assert len({str(config.effective_settings()) for config in configs.values()}) == len(METHODS)


def test_a_method_is_the_same_run_as_its_settings_spelt_out():
    assert SMOKE.replace(method="paper") == SMOKE and Config().method == "paper"
    assert SMOKE.replace(method="supervised") == SMOKE.supervised_twin()
    assert preset("smoke", **parse_assignments(["method=FixMatch"])) == SMOKE.replace(
        consistency_loss="ce", temperature=1, projection=False, alignment_weight=0, ema_decay=0
    )


def test_a_setting_beside_the_method_wins_in_either_order():
    for settings in itertools.permutations({"method": "fixmatch", "ema_decay": 0.5}.items()):
        config = SMOKE.replace(**dict(settings))
        assert (config.ema_decay, config.consistency_loss, config.method) == (0.5, "ce", None)
    assert SMOKE.replace(method="noisy_student", teacher="ppocr").teacher == "ppocr"


def test_a_method_leaves_nothing_behind_for_the_next():
    for first, second in itertools.permutations(METHODS, 2):
        after, alone = SMOKE.replace(method=first).replace(method=second), SMOKE.replace(method=second)
        assert after.effective_settings() == alone.effective_settings(), (first, second)
    assert (
        SMOKE.replace(method="mean_teacher").replace(threshold=0.7).replace(method="paper").threshold == 0.7
    )
    assert preset("smoke", start_from=BASE, method="fixmatch").replace(method="paper").method == "paper"


@pytest.mark.parametrize("method", METHODS)
def test_a_ctc_network_gets_its_settings_before_or_after_the_method(method):
    config = SMOKE.replace(network="crnn", method=method)
    assert config == SMOKE.replace(network="CRNN").replace(method=method)
    assert config == SMOKE.replace(method=method).replace(network="crnn")
    assert config.settings() | CTC_SETTINGS == config.settings()


def test_another_network_has_a_warm_start_in_the_place_of_the_shipped_trba():
    from_base = SMOKE.replace(start_from=BASE)
    assert from_base.replace(network="trba").start_from == BASE
    assert from_base.replace(network="vit").settings() == SMOKE.replace(network="vit").settings()
    assert from_base.replace(warm_steps=0).replace(network="vit").warm_steps == SMOKE.steps


def test_a_mistyped_method_gets_a_suggestion():
    with pytest.raises(StrcrError, match="Did you mean 'pseudo_labelling'"):
        SMOKE.replace(method="pseudo_labeling")
