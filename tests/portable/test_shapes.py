"""Reading with a network that keeps the shape of crops."""

import dataclasses

import numpy as np
import pytest
import torch
from tiny import CPU
from torch.testing import assert_close

from strcr import Recognizer, StrcrError
from strcr.config import Architecture
from strcr.data.crops import decode_all
from strcr.evaluation.recognizer import as_tensor
from strcr.model.kinds import new_network
from strcr.portable.description import Description
from strcr.portable.widths import TOO_WIDE

ARCHITECTURE = Architecture(network="ppocr", charset="abc ", image_size=(48, 64), keep_shape=True)


def noise(height, width):
    return np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer(new_network(ARCHITECTURE), CPU)


def test_a_crop_is_padded_by_its_own_width_and_batched_by_pixels(recognizer, monkeypatch):
    monkeypatch.setattr(recognizer, "batch_size", 3)
    crops = [noise(48, width) for width in (10, 97, 96, 50, 128, 1000)]
    batches = list(recognizer.batches(crops))
    shapes = [(places, images.shape[2]) for places, images in batches]
    assert shapes == [([0, 2], 96), ([3], 96), ([1], 128), ([4], 128), ([5], 1024)]
    first = batches[0][1][0]
    assert (first[:, :10] == crops[0]).all() and (first[:, 10:] == 128).all()


@pytest.mark.parametrize("width", [1, 96, 130])
def test_the_network_pads_as_reading_does(recognizer, width):
    [(_, padded)] = recognizer.batches([crop := noise(48, width)])
    bare, whole = (
        recognizer.model.encode(as_tensor(each, torch.device("cpu"))) for each in (crop[None], padded)
    )
    assert_close(bare, whole)


def test_a_set_is_read_from_its_sources(recognizer):
    images = [noise(24, 100), None, noise(3, 1001), noise(900, 2)]
    crops = decode_all(images, [""] * 4)
    words, upright = recognizer.read_upright(crops)
    assert words == recognizer.read(images) and words[2].problem == TOO_WIDE
    assert [upright[row].shape for row in (0, 3)] == [(48, 200, 3), (48, 1, 3)]
    with pytest.raises(StrcrError, match="stored at one size"):
        recognizer.read_crops(dataclasses.replace(crops, sources=()))


def test_an_export_of_format_2_pads_and_does_not_stretch(recognizer):
    widths = '{"width_step": 32, "least_width": 96, "greatest_width": 16000, "padding_grey": 128}'
    stored = recognizer.description.as_metadata() | {"format": "2", "widths": widths}
    assert Description.from_metadata(stored, "old.onnx") == recognizer.description
