"""CRNN and ViT train by every method, read and export, at about the size of each preset's TRBA."""

import numpy as np
import pytest
import torch
from tiny import TINY, pixels, write_data

from strcr import load, preset, train
from strcr.convert.export import export_onnx
from strcr.convert.loading import load_model
from strcr.methods import METHODS
from strcr.model.kinds import new_network

pytestmark = pytest.mark.parametrize("network", ["crnn", "vit"])


def test_it_trains_by_every_method(network, tmp_path):
    config = TINY.replace(data=write_data(tmp_path / "data"), network=network, steps=2)
    config = config.replace(warm_steps=40, warm_learning_rate=0.02, optimizer="muon", warm_optimizer="muon")
    warm = train(config.warm_start()).metrics
    assert warm[-1]["supervised"] < warm[0]["supervised"] / 2
    for method in METHODS:
        last = train(config.replace(method=method)).metrics[-1]
        assert "consistency" not in last if method == "supervised" else last["consistency"] > 0, method


@pytest.mark.parametrize("keep_shape", [False, True])
def test_its_export_reads_as_it_does(network, keep_shape, tmp_path):
    config = TINY.replace(data=write_data(tmp_path / "data"), network=network, pattern="ab[abc]")
    config = config.replace(keep_shape=keep_shape, rectifier_width=0)
    run = train(config.replace(method="supervised", steps=30, learning_rate=0.02, normalisation="ink"))
    export_onnx(load_model(run), tmp_path / "model.onnx")
    ours, exported = (load(model).read(pixels(5)) for model in (run, tmp_path / "model.onnx"))
    assert any(word.text for word in ours) and [word.text for word in exported] == [
        word.text for word in ours
    ]
    np.testing.assert_allclose(
        *([word.confidence for word in words] for words in (ours, exported)), atol=1e-3
    )


@pytest.mark.parametrize("name", ["hour", "gpu", "paper"])
def test_it_is_about_as_large_as_the_presets_trba(network, name):
    def size(config):
        with torch.device("meta"):
            return sum(weight.numel() for weight in new_network(config.architecture).parameters())

    assert 2 / 3 < size(preset(name, network=network)) / size(preset(name)) < 3 / 2
