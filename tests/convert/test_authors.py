"""The authors' checkpoints. Key names, shapes and one reading are as their released code gave them."""

import json
import math
import os
import zlib
from pathlib import Path

import pytest
import torch
from tiny import crops

from strcr import StrcrError
from strcr.convert.loading import load_model

THEIRS = json.loads((Path(__file__).parent / "authors.json").read_text())


def weight(name, shape):
    """A function of the name alone, so that two layers of one shape cannot be swapped unnoticed."""
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))
    if len(shape) > 1:
        return noise * (0.1 if "fc2" in name else 1) / math.sqrt(math.prod(shape[1:]))
    return 1 + 0.1 * noise if name.endswith(("running_var", "weight")) else 0.1 * noise


@pytest.fixture
def hollow():
    """A state dict of the right shapes that takes no room in a file."""
    return {
        name: torch.ones(1).expand(shape or [1]).reshape(shape) for name, shape in THEIRS["shapes"].items()
    }


@torch.no_grad()
def test_their_weights_give_their_reading(tmp_path):
    torch.save({name: weight(name, shape) for name, shape in THEIRS["shapes"].items()}, tmp_path / "a.pth")
    logits = load_model(tmp_path / "a.pth")(crops(1)).logits[0, :3, :6]
    (tmp_path / "a.pth").unlink()
    torch.testing.assert_close(logits, torch.tensor(THEIRS["logits"]), atol=1e-4, rtol=0)


def test_a_checkpoint_of_a_whole_training_on_several_gpus_loads(hollow, tmp_path):
    hollow["Transformation.GridGenerator.P_hat"] = torch.zeros(3200, 23)
    online = {f"module.{name}": weight for name, weight in hollow.items()}
    torch.save({"online_model": online, "iteration": 1}, tmp_path / "a.pth")
    loaded = load_model(tmp_path / "a.pth")
    assert all((weight == 1).all() for weight in loaded.state_dict().values()) and not loaded.training


def test_their_linear_projection_is_left_out(hollow, tmp_path):
    theirs = {name: weight for name, weight in hollow.items() if "projection" not in name}
    torch.save(theirs | {"Prediction.projection_head.weight": torch.eye(256)}, tmp_path / "a.pth")
    decoder = load_model(tmp_path / "a.pth").decoder
    assert 0 < decoder.projection[0].weight.abs().max() < 1 and (decoder.classifier.weight == 1).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Prediction.generator.bias": torch.zeros(38)}, r"generator.bias is \[38\], not \[99\]"),
        ({"Prediction.generator.bias": None}, "generator.bias is missing"),
        ({"Transformation.GridGenerator.P_hat": torch.zeros(6400, 23)}, "not 32 x 100"),
    ],
)
def test_a_checkpoint_of_another_network_is_refused(hollow, change, message, tmp_path):
    torch.save(hollow | change, tmp_path / "a.pth")
    with pytest.raises(StrcrError, match=message):
        load_model(tmp_path / "a.pth")


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"online_model": MakesAFolder()}, tmp_path / "a.pth")
    with pytest.raises(StrcrError, match="could run code"):
        load_model(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()
    torch.save([1, 2], tmp_path / "a.pth")
    with pytest.raises(StrcrError, match="no state dict"):
        load_model(tmp_path / "a.pth")
