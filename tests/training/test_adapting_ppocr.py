"""Adapting a CTC network that keeps the shape of crops, with hints and second looks."""

import io
import itertools
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import write_lmdb
from PIL import Image, ImageDraw
from tiny import TINY, crops, lively_model, same, weights, write_data

from strcr import StrcrError, load, preset, train
from strcr.charset import Charset
from strcr.cli import main
from strcr.config import parse_assignments
from strcr.consistency.guided_target import GuidedTarget
from strcr.consistency.online import follow_pseudo_labels
from strcr.consistency.target import confidence_filter
from strcr.convert.loading import load_model
from strcr.data.folder import Data
from strcr.data.shaped_batches import ShapedPool
from strcr.data.stored import open_set
from strcr.hints import Hints
from strcr.model.file import save_model
from strcr.portable.widths import Widths
from strcr.portable.words import Word
from strcr.training.feed import open_pools

pytest.importorskip("rapidocr")
BRIEF = {"steps": 3, "unlabeled_batch": 2, "labeled_batch": 2, "device": "cpu", "precision": "fp32"}


def drawn(text, width=None):
    image = Image.new("RGB", (width or 21 * len(text) + 12, 48), "white")
    ImageDraw.Draw(image).text((6, 4), text, "black", font_size=32)
    return image


def encoded(image):
    image.save(file := io.BytesIO(), "png")
    return file.getvalue()


def as_batch(*images):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).float()


def pseudo_labels(images, pattern=None, **settings):
    config, model = preset("adapt", **settings), load_model("ppocr")
    model.hints = Hints(pattern)
    pseudo = confidence_filter(GuidedTarget(model, config).read(as_batch(*images)), config.threshold)
    texts = model.charset.decode(pseudo.tokens.tolist())
    return [text if kept else None for text, kept in zip(texts, pseudo.kept, strict=True)], pseudo, model


@pytest.fixture
def plates(tmp_path):
    write_lmdb(tmp_path / "plates/unlabeled", [encoded(drawn(f"AB-{n}")) for n in range(120, 126)])
    return tmp_path / "plates"


def test_hints_correct_or_drop_a_pseudo_label():
    images = [drawn(text, 140) for text in ("AB-123", "ab 456", "Bakery")]
    assert pseudo_labels(images)[0] == ["AB-123", "ab 456", "Bakery"]
    assert pseudo_labels(images, r"[A-Z]{2}\d{3}")[0] == ["AB123", "AB456", None]


def test_a_correction_longer_than_max_length_is_dropped(monkeypatch):
    monkeypatch.setattr(GuidedTarget, "_words", lambda *_: [Word("A" * 201, 0.9), Word("AB", 0.9)])
    assert pseudo_labels([drawn("AB")] * 2)[0] == [None, "AB"]


@torch.no_grad()
def test_an_upside_down_crop_is_labeled_and_learnt_from_the_right_way_up():
    images = [drawn("KA731", 140), drawn("KA131", 140).rotate(180)]
    assert pseudo_labels(images, r"[A-Z]{2}\d{3}", second_looks=())[0] == ["KA731", None]
    texts, pseudo, model = pseudo_labels(images, r"[A-Z]{2}\d{3}")
    assert texts == ["KA731", "KA131"] and pseudo.turned.tolist() == [False, True]
    columns = follow_pseudo_labels(model, as_batch(*images), pseudo, preset("adapt")).columns
    assert model.charset.decode(model.read(columns).tokens.tolist()) == texts


def test_hints_only_filter_the_pseudo_labels_of_an_attention_decoder():
    model = lively_model()
    free = model.charset.decode(model(crops(12)).tokens.tolist())
    pattern = f".{{{min(len(text) for text in free if text)}}}"
    model.hints = Hints(pattern)
    kept = confidence_filter(GuidedTarget(model, TINY).read(crops(12)), 0).kept.tolist()
    assert kept == [bool(re.fullmatch(pattern, text)) for text in free] and any(kept) and not all(kept)


PADDED = Widths(32, 96, 16_000, 128)


def test_batches_hold_crops_of_like_shape_and_resume_at_any_step(tmp_path):
    sizes = [(48, 48), (200, 48), (1500, 48), (12, 48)] * 16
    images = [encoded(Image.new("RGB", size, (level, 0, 0))) for level, size in enumerate(sizes)]
    pool = ShapedPool(
        open_set(write_lmdb(tmp_path, [*images, b"junk"])),
        "unlabeled",
        None,
        0,
        size=(48, 320),
        widths=PADDED,
    )
    batches = list(itertools.islice(pool.batches(4, 0), 40))
    seen = [(sizes[image[0, 0, 0]], image.shape[1]) for batch in batches[:32] for image in batch.images]
    fitting = [pair for pair in seen if pair[0][0] == pair[1] or pair in [((12, 48), 16), ((12, 48), 192)]]
    assert all(2 / 3 < width / size[0] < 1.5 for size, width in seen if size[0] > 12) and {
        width for _, width in fitting
    } >= {16, 48, 200, 1500}
    assert all(len(batch.images) == 1 for batch in batches if batch.images.shape[2] == 1500)
    second_rank = itertools.islice(pool.batches(4, 0, slice(1, None, 2)), 1)
    resumed = itertools.islice(pool.batches(4, 32), 1)
    assert sum(batch.skipped["corrupt image"] for batch in [*batches, *second_rank, *resumed]) == 1
    assert np.array_equal(next(pool.batches(4, 35)).images, batches[35].images)


@pytest.mark.parametrize(("label", "width"), [("abc", 192), ("1", 16)])
def test_a_labeled_word_on_its_side_is_turned_and_a_tall_digit_is_not(label, width, tmp_path):
    labeled = open_set(write_lmdb(tmp_path, [encoded(Image.new("RGB", (12, 48)))], [label]))
    pool = ShapedPool(labeled, "labeled", Charset("abc1", 5), 0, size=(48, 320), widths=PADDED)
    assert next(pool.batches(2, 0)).images.shape == (2, 48, width, 3)


def test_adapting_resumes_exactly_keeps_its_hints_and_leaves_the_early_stages_alone(plates, tmp_path):
    config = preset("adapt", data=plates, pattern=r"[A-Z]{2}\d{3}", checkpoint_seconds=0, **BRIEF)

    def stop(run):
        if run.metrics[-1]["step"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "run", stop)
    run, start = train(config, tmp_path / "run"), load_model("ppocr").state_dict()
    assert same(weights(run), weights(train(config))) and run.summary["crops"] == {"unlabeled": 6}
    moved = {name for name, weight in weights(run).items() if not torch.equal(weight, start[name])}
    assert "classifier.weight" in moved and not any(name.startswith("backbone.stem") for name in moved)
    assert load(run).read(drawn("CD-789"))[0].text == "CD789"


def test_the_kept_model_lies_between_the_start_and_the_trained_one(tmp_path):
    save_model(lively_model(), tmp_path / "start")
    data = write_data(tmp_path / "data")
    config = TINY.replace(data=data / "unlabeled", start_from=tmp_path / "start", rendered_words=20)
    whole, blend = (weights(train(config.replace(start_share=share))) for share in (0, 0.25))
    for name, start in lively_model().named_parameters():
        torch.testing.assert_close(blend[name], 0.75 * whole[name] + 0.25 * start.detach())


def test_rendered_words_follow_the_hints_and_join_labeled_crops_of_another_width(plates):
    write_lmdb(plates / "labeled", [encoded(drawn("XY987", 400))] * 2, ["XY987"] * 2)
    config = preset("adapt", data=plates, pattern=r"[A-Z]{2}\d{3}", rendered_share=0.5, **BRIEF)
    rendered = open_pools(config, Data(config))[1].crops.read(np.arange(20)).labels
    assert all(re.fullmatch(config.pattern, label) for label in rendered) and len(set(rendered)) == 20
    assert train(config.replace(steps=1)).metrics[0]["supervised"] > 0


def documented_settings():
    page = (Path(__file__).parents[2] / "docs/own_data.md").read_text(encoding="utf-8")
    lines = re.findall(r"^strcr train --preset adapt.*--set (.*)", page, re.M)
    lines.append("max_length=48 image_size=32x200")  # not needed with ppocr, but it must keep working
    return [
        parse_assignments(shlex.split(line, comments=True)) for line in lines if "rendered_share" not in line
    ]


@pytest.mark.parametrize("settings", documented_settings(), ids=lambda settings: ",".join(settings))
def test_each_documented_command_trains(settings, plates):
    config = preset("adapt", data=plates, **BRIEF | {"steps": 1, "warm_batch": 2}, **settings)
    run = train(config.replace(warm_steps=min(config.warm_steps, 1)))
    assert load(run).description.charset == settings.get("charset", config.charset)
    assert bool(config.warm_steps) == ("я" in config.charset or config.network == "trba")


def test_only_a_new_letter_brings_a_warm_start():
    assert preset("adapt", charset="abcж").few_labels and not preset("adapt").few_labels
    assert preset("adapt", charset="abcж").warm_steps and not preset("adapt", charset="abc„").warm_steps


def test_the_command_ends_with_a_verdict_against_the_start_with_and_without_hints(plates, capsys):
    write_lmdb(
        plates / "test/signs", [encoded(drawn(text)) for text in ("ef-321", "GH654")], ["EF321", "GH654"]
    )
    settings = ["steps=1", "unlabeled_batch=2", r"pattern=[A-Z]{2}\d{3}", "protocol=exact"]
    assert main(["train", "--preset", "adapt", "--data", str(plates), "--set", *settings]) == 0
    scores = re.findall(r"^(the [a-z ]+?) +([\d.]+) \(", capsys.readouterr().out, re.M)
    assert scores == [
        ("the start model", "50.0"),
        ("the start model with hints", "100.0"),
        ("the result", "100.0"),
    ]


def test_settings_that_do_not_fit_the_network_are_refused():
    for settings, message in {
        "frozen_stages=1": "can freeze 0",
        "second_looks=wider": "is for CTC",
        "keep_shape=true": "one size",
        "pattern=[": "pattern",
    }.items():
        with pytest.raises(StrcrError, match=message):
            train(TINY.replace(**parse_assignments([settings])))
