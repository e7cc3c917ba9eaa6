"""Which run a config names: the code counts, and what only affects reading does not."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tiny import TINY, same, weights, write_data

import strcr
from strcr import StrcrError, load, preset, train
from strcr.consistency import losses
from strcr.training.probe import TOLERANCE, probe, same_code

EDITS = {
    "sharpening": ("consistency/losses.py", "logits / temperature", "logits / (1.1 * temperature)"),
    "confident ratio": ("consistency/losses.py", " * pseudo.ratio", ""),
    "filter": ("consistency/target.py", " & (tokens == END).any(1)", ""),
    "confidence": ("model/network.py", ".prod(1)", ".amin(1)"),
    "moving average": ("consistency/target.py", "), self._decay)", "), self._decay**2)"),
    "alignment": ("consistency/alignment.py", "gap.square()", "gap.abs()"),
    "gradient": ("consistency/objective.py", "unlabeled.glimpses,", "unlabeled.glimpses.detach(),"),
    "view": ("consistency/objective.py", "read(views.for_target)", "read(views.for_online)"),
    "augmentation": ("augment/policies.py", "(0, 230)", "(0, 130)"),
    "attention": ("model/trba/decoder.py", ".tanh())", ".relu())"),
    "ink band": ("model/trba/ink.py", '"widest_band": 1.05', '"widest_band": 0.9'),
    "momentum": ("training/muon.py", "MOMENTUM = 0.9", "MOMENTUM = 0.5"),
    "schedule": ("training/optimizers.py", "1 - distance if", "1 - distance**2 if"),
    "comment": ("consistency/losses.py", "def sharpen", "# A remark.\ndef sharpen"),
    "rename": ("consistency/losses.py", "counted", "mask"),
}
# Each edit is probed in a fork of one process, which has imported torch but not strcr.
PROBE_EACH = """
import json, os, sys, torch._dynamo
for root in sys.argv[1:]:
    if not os.fork():
        sys.path.insert(0, root)
        import strcr.training.probe
        print(json.dumps(strcr.training.probe.probe(strcr.preset("quick"))), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.fixture
def config(tmp_path):
    return TINY.replace(data=write_data(tmp_path / "data"), steps=2, warm_steps=2)


def steps_of(config, out=None):
    steps = []
    return train(config, out, steps.append), len(steps)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_an_edit_of_the_computation_shows_in_the_probe_and_a_comment_or_rename_does_not(tmp_path):
    for name, (file, old, new) in EDITS.items():
        ignored = shutil.ignore_patterns("assets", "*.safetensors", "workbench")
        path = shutil.copytree(Path(strcr.__file__).parent, tmp_path / name / "strcr", ignore=ignored) / file
        assert old in path.read_text(), name
        path.write_text(path.read_text().replace(old, new))
    lines = subprocess.check_output([sys.executable, "-c", PROBE_EACH, *EDITS], cwd=tmp_path).splitlines()
    ours = probe(preset("quick"))
    unnoticed = [name for name, line in zip(EDITS, lines, strict=True) if same_code(json.loads(line), ours)]
    assert unnoticed == ["comment", "rename"]


@pytest.mark.parametrize(
    "settings", [{}, {"network": "crnn"}, {"network": "vit"}, {"teacher": "ppocr"}], ids=str
)
@pytest.mark.parametrize("name", ["quick", "paper"])
def test_the_probe_is_the_same_with_other_kernels_and_leaves_random_numbers_alone(name, settings):
    before, config = torch.get_rng_state(), preset(name, **settings)
    ours = probe(config)
    assert torch.equal(torch.get_rng_state(), before)
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None), torch.no_grad():
        assert probe(config) == pytest.approx(ours, rel=TOLERANCE / 4, abs=0)


def test_an_edited_loss_trains_anew_from_the_same_warm_start_and_undoing_it_finds_the_first_run(
    config, monkeypatch
):
    first = train(config)
    with monkeypatch.context() as patch:
        patch.setattr(losses, "sharpen", lambda logits, _temperature: logits.softmax(-1))
        edited, steps = steps_of(config)
        assert edited.folder != first.folder and steps == config.steps
        assert steps_of(config) == (edited, 0)
        with pytest.raises(StrcrError, match="code that computed something else"):
            train(config, first.folder)
    assert steps_of(config) == (first, 0)


def test_a_run_without_a_probe_is_taken_up_only_by_its_folder(config):
    old = train(config.replace(warm_steps=0))
    old.write_manifest({key: value for key, value in old.manifest.items() if key != "probe"} | {"format": 3})
    assert steps_of(old.config, old.folder) == (old, 0)
    assert train(old.config).folder != old.folder


def test_a_setting_of_reading_does_not_train_again(config):
    turning = train(config)
    upright, steps = steps_of(config.replace(turn_tall=False))
    assert not steps and same(weights(upright), weights(turning)) and upright.metrics == turning.metrics
    assert [load(run).model.architecture.turn_tall for run in (turning, upright)] == [True, False]
    changed, steps = steps_of(config, upright.folder)
    assert not steps and changed.config.turn_tall and load(changed).model.architecture.turn_tall
