"""Views and widgets for a model that reads each crop at its own width."""

import itertools
import re

import numpy as np
import pytest
import torch
from conftest import png, write_lmdb
from torch import nn

import strcr
from strcr import workbench as wb
from strcr.model.kinds import NETWORKS
from strcr.model.network import Decoding, Network, ParameterGroups, Reading
from strcr.workbench import views, widgets
from strcr.workbench.views.gallery import GAP, gallery
from strcr.workbench.views.tiles import Section, Tile, plain

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

ASPECTS = (1.5, 4, 7, 25)  # none is that of image_size


class Shaped(Network):
    """Reads two characters of any crop. A wider crop has more control points."""

    def __init__(self, architecture):
        super().__init__(architecture)
        self.patches = nn.Conv2d(3, 8, (architecture.image_size[0], 4), stride=4)
        self.queries = nn.Parameter(torch.randn(architecture.max_length + 1, 8))
        self.classifier = nn.Linear(8, len(self.charset))

    def encode(self, crops):
        return self.patches(crops / 127.5 - 1)[:, :, 0].mT.tanh()

    def follow(self, columns, tokens, steps):
        glimpses = (self.queries[: tokens.shape[1]] @ columns.mT).softmax(2) @ columns
        return Decoding(glimpses, glimpses)

    def classify(self, states, project=False):
        return self.classifier(states)

    def read(self, columns, length=None, project=False):
        tokens = torch.full((len(columns), length or len(self.queries)), self.NO_CHARACTER)
        tokens[:, :2] = len(self.charset) - 1
        logits = self.classify(self.follow(columns, tokens, tokens).states)
        logits = logits + 9 * nn.functional.one_hot(tokens, len(self.charset))
        return Reading(logits, tokens, (self.queries[: tokens.shape[1]] @ columns.mT).softmax(2))

    def rectify(self, crops):
        x = torch.linspace(-1, 1, crops.shape[3] // 16)
        points = torch.cartesian_prod(torch.tensor([-0.8, 0.8]), x).flip(1).view(1, 2, -1, 2)
        return points.expand(len(crops), -1, -1, -1), crops.float()

    def parameter_groups(self):
        return ParameterGroups(by_class=list(self.classifier.parameters()))


def square_on_ground(aspect, seed):
    """A crop with a black square in it, which shows any stretch."""
    image = np.random.default_rng(seed).integers(150, 256, (4, 8, 3), np.uint8).repeat(10, 0)
    image = image.repeat(round(5 * aspect) + 1, 1)[:, : round(40 * aspect)].copy()
    image[10:30, 10:30] = 0
    return png(image)


def stretches(figure):
    """Width over height of each square, as drawn."""
    for image in figure.axes[0].images:
        dark = np.asarray(image.get_array()).max(2) < 70
        left, right, bottom, top = image.get_extent()
        yield dark.any(0).mean() * (right - left) / (dark.any(1).mean() * (bottom - top))


def test_no_view_stretches_a_crop(tmp_path, monkeypatch):
    monkeypatch.setitem(NETWORKS, "shaped", Shaped)
    for seed, role in enumerate(("labeled", "unlabeled", "validation", "test/signs")):
        images = [square_on_ground(aspect, [seed, row]) for row, aspect in enumerate(ASPECTS * 2)]
        write_lmdb(tmp_path / "data" / role, images, None if role == "unlabeled" else ["word"] * 8)
    settings = {"network": "shaped", "keep_shape": True, "warm_steps": 0, "steps": 1, "validations": 1}
    nb = wb.Notebook("shaped", "smoke", tmp_path / "data", settings | {"joint_batch": False})
    runs = dict(zip(("supervised", "consistency"), nb.twins(), strict=True))
    readers, crops = views.readers(runs, nb.config), views.examples(nb.data, 0, size=nb.config.image_size)
    model, gap = readers["consistency"], views.DomainGap(nb.data, readers, 20, 0)
    kept, comparison = views.ConfidenceFilter(nb.config, nb.data, model, 20), views.Comparison(runs, nb.data)
    figures = {
        "domains": gap.examples(),
        "by confidence": kept.by_confidence(),
        "noise": kept.noise(readers["supervised"]),
        "rectifier": views.rectification(model, crops),
        "adaptation": views.Adaptation(nb, runs["consistency"]).readings_figure(),
    }
    for name, figure in figures.items():
        found = list(stretches(figure))
        assert len(found) >= 4 and found == pytest.approx([1] * len(found), abs=0.15), name
    for figure in (views.operation_ranges("weak", crops), views.policy_views(crops, 0)):
        assert next(stretches(figure)) == pytest.approx(1, abs=0.15)
    for view in (views.attention, views.reading_steps):
        assert next(stretches(view(model, crops))) == pytest.approx(1, abs=0.15)
    assert "8 crops" in views.augmentation_findings(crops, 0)[0]
    assert "linear probe" in gap.findings()[1]
    assert widgets.error_browser(comparison, False).html.count("<img") == 8
    assert "<img" in widgets.threshold_slider(kept, False).html

    (tmp_path / "line.png").write_bytes(line := square_on_ground(7, 0))
    own = views.open_image(tmp_path / "line.png", nb.config.image_size, keep_shape=True)
    assert f"width:{3 * 7 * 32}px" in widgets.augmentation_playground(own, False).html
    reader = widgets.image_reader(readers, False)
    reader.controls["files"].value = [{"name": "line.png", "content": line}]
    assert re.search(r'viewBox="0 0 224 32"', reader.html)


def test_duplicates_are_shown_at_their_own_shape(tmp_path):
    write_lmdb(tmp_path / "data" / "unlabeled", [square_on_ground(7, 0)] * 2)
    audit = views.DataAudit(strcr.Config(keep_shape=True), tmp_path / "data")
    (pair,) = audit.pairs_figure().axes[0].images
    assert pair.get_array().shape == (32, 2 * 7 * 32 + 1, 3)


def test_a_long_line_neither_covers_its_neighbours_nor_shrinks_the_text():
    def figure(*widths):
        return gallery([Section("", [Tile(np.zeros((32, w, 3), np.uint8), [plain("a")]) for w in widths])])

    mixed, usual = figure(20, 3000, 300, 100, 640).axes[0], figure(100).axes[0]
    assert mixed.texts[0].get_size() == usual.texts[0].get_size()
    extents = [image.get_extent() for image in mixed.images]
    assert max(right for _, right, _, _ in extents) <= mixed.get_xlim()[1]
    for (_, right, _, top), (left, _, _, next_top) in itertools.pairwise(extents):
        assert next_top > top or left >= right + GAP
