"""Going on from a model, mixing labeled crops in, training without labels, and stored runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import png, write_lmdb
from hypothesis import given
from hypothesis import strategies as st
from tiny import CPU, TINY, lively_model, pixels, same, weights, write_data, write_set

from strcr import Run, StrcrError, load, preset, train
from strcr.convert import loading
from strcr.data import batches
from strcr.data.folder import Data
from strcr.data.shuffle import shuffled
from strcr.data.synth import render_words
from strcr.model.file import model_file, save_model
from strcr.training.feed import batch_sizes, feed, open_pools
from strcr.training.ranks import Ranks

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data")


@pytest.fixture
def model(tmp_path):
    save_model(lively_model(), tmp_path / "start.safetensors")
    return tmp_path / "start.safetensors"


def test_start_model_supplies_the_network_and_replaces_the_warm_start(model):
    config = preset("quick", start_from=model)
    assert config.architecture == TINY.architecture and not config.warm_steps
    assert preset("quick", start_from=model, charset="abcж").warm_steps == preset("quick").warm_steps
    assert preset("quick", start_from=model, warm_steps=5, max_length=9).warm_start().max_length == 9


def test_replace_opens_no_file_and_training_takes_the_rest_from_the_start_model(model, data):
    config = preset("quick").replace(start_from=model.with_name("later"), data=data, steps=1, max_length=9)
    model.rename(model.with_name("later"))
    trained = train(config.replace(charset="abc", unlabeled_batch=4)).config
    assert (
        trained.architecture == TINY.replace(charset="abc", max_length=9).architecture
        and not trained.warm_steps
    )


def test_training_goes_on_from_the_start_model_even_with_another_charset(model, data, caplog):
    config = TINY.replace(data=data, start_from=model, charset="xcba ", learning_rate=1e-12)
    ours, theirs = (
        weights(train(config))["decoder.classifier.weight"],
        lively_model().decoder.classifier.weight,
    )
    torch.testing.assert_close(ours[5:].flip(0), theirs[4:])
    assert "1 new characters: 'x'" in caplog.text


def test_run_is_named_by_the_start_models_content_and_opens_without_it(model, data):
    run = train(TINY.replace(data=data, start_from=model))
    moved = model.rename(model.with_name("moved"))
    assert train(TINY.replace(data=data, start_from=moved)).folder == run.folder
    assert train(TINY.replace(data=data, start_from=run.folder)).folder != run.folder
    assert Run(run.folder).config.start_from == str(model)
    assert train(run.config, run.folder).results == run.results


@pytest.mark.parametrize("warm_steps", [0, 3])
def test_start_model_is_kept_if_adapting_validates_worse(model, data, warm_steps):
    labels = [word.text or "a" for word in load(model).read(pixels(12))]
    shutil.rmtree(data / "validation")
    write_lmdb(data / "validation", list(map(png, pixels(12))), labels)
    run = train(
        TINY.replace(
            data=data, start_from=model, learning_rate=0.5, warm_steps=warm_steps, warm_learning_rate=0.5
        )
    )
    assert run.summary["chosen_step"] == 0 and same(weights(run), lively_model().state_dict())


def test_start_model_of_another_shape_is_refused(model, data):
    with pytest.raises(StrcrError, match="hidden=16"):
        train(TINY.replace(data=data, start_from=model, hidden=32))


def test_labeled_batches_mix_real_and_rendered_words(data):
    config = TINY.replace(data=data, labeled_batch=8, rendered_share=0.75)
    batch = next(feed(config, open_pools(config, Data(config)), 0, CPU, Ranks()))["labeled"]
    real = {image.tobytes() for image in pixels(14, 1)}
    assert [image.numpy().tobytes() in real for image in batch.images] == [True] * 2 + [False] * 6
    assert train(config).summary["crops"] == {
        "labeled": 14,
        "rendered": config.rendered_words,
        "unlabeled": 10,
    }


def test_a_few_labels_do_not_replace_the_rendered_words_that_a_start_model_needs(data):
    config = preset("adapt", start_from="pretrained", data=data, labeled_batch=8, rendered_words=20)
    assert batch_sizes(config, open_pools(config, Data(config)), Ranks()) == {
        "labeled": 2,
        "rendered": 6,
        "unlabeled": 48,
    }
    assert Data(config.replace(few_labels=14)).rendered is None


def test_unlabeled_crops_alone_give_a_model_of_any_size_and_no_score(tmp_path):
    run = train(TINY.replace(data=write_set(tmp_path / "crops", 6, 0, labeled=False), image_size="48x160"))
    assert load(run).image_size == (48, 160) and len(load(run).read(pixels(2))) == 2
    with pytest.raises(StrcrError, match="no test set"):
        _ = run.results


@pytest.mark.parametrize(
    ("warm_steps", "named"), [(0, r"labeled_batch \(now 4\) and unl"), (2, "warm_batch")]
)
def test_out_of_memory_names_the_setting_to_lower(data, warm_steps, named):
    def exhaust(_run):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(StrcrError, match=f"Out of memory. Lower {named}"):
        train(TINY.replace(data=data, warm_steps=warm_steps), data.parent / "run", exhaust)
    assert train(TINY.replace(data=data, labeled_batch=2), data.parent / "run").config.labeled_batch == 2


def test_generator_inputs_that_would_not_be_used_are_refused(data):
    with pytest.raises(StrcrError, match="set rendered_share"):
        train(TINY.replace(data=data, fonts="fonts"))


@given(st.integers(1, 3000), st.integers(0, 2**62))
def test_computed_shuffle_is_a_permutation(count, key):
    assert sorted(shuffled(np.arange(count), count, key)) == list(range(count))


def test_computed_shuffle_is_even_and_reaches_into_huge_sets():
    firsts = shuffled(np.zeros(20_000, np.int64), 10, np.arange(20_000))
    assert np.bincount(firsts) / 20_000 == pytest.approx([0.1] * 10, abs=0.01)
    spread = shuffled(np.arange(4000), 10**10, 0) / 10**10
    assert np.quantile(spread, [0.25, 0.5, 0.75]) == pytest.approx([0.25, 0.5, 0.75], abs=0.03)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_finished_run_of_an_earlier_format_opens_whole(version):
    run = Run(STORED / f"format{version}" / "finished")
    assert run.manifest["format"] == version and load(run).model.architecture == run.config.architecture
    assert run.config.turn_tall == (version >= 3)  # so it reads as it did when it was scored
    assert run.config.image_size == (32, 100) and run.results.pooled.n == 5
    assert len(run.metrics) == run.config.steps and run.summary["crops"]["labeled"] == 40


def test_a_model_of_format_4_keeps_its_hints_and_turning():
    model = load(STORED / "format4" / "finished").model
    assert model.hints.pattern == "[a-z]+" and model.architecture.turn_over


def test_the_start_model_is_loaded_once(model, data, monkeypatch):
    loaded, read = [], loading.read_model_file
    monkeypatch.setattr(loading, "read_model_file", lambda path: loaded.append(path) or read(path))
    train(TINY.replace(data=data, start_from=model, warm_steps=1))
    assert loaded.count(model) == 1


def test_a_run_whose_start_model_is_gone_still_has_its_config():
    assert Run(STORED / "format2" / "finished").config.start_from == "start.safetensors"


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_stopped_run_of_an_earlier_format_resumes(version, tmp_path, monkeypatch):
    run, steps = Run(shutil.copytree(STORED / f"format{version}" / "stopped", tmp_path / "run")), []
    # Rendered pixels, and so their fingerprints, vary with the versions of Pillow and OpenCV.
    monkeypatch.setattr(Data, "training_fingerprints", lambda *_: run.manifest["data"])
    assert train(run.config, run.folder, lambda run: steps.append(run.metrics[-1]["step"])).finished
    assert steps == [3, 4]


def test_format_1_run_on_a_large_lmdb_is_still_its_folders_run(data, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "ordered_map", lambda work, items, parallel: (work(item) for item in items))
    config = TINY.replace(data=data, cache_crops=0)
    with monkeypatch.context() as patch:
        patch.setattr("strcr.training.job.RUN_FORMAT", 1)
        patch.setattr("strcr.training.loop.RUN_FORMAT", 1)
        run = train(config, tmp_path / "run")
    monkeypatch.setattr("strcr.data.lmdb_set.SAMPLED_FROM", 0)
    assert Data(config).labeled.fingerprint != run.manifest["data"]["labeled"]
    assert train(config, run.folder).finished


def test_the_shipped_model_reads_rendered_words_and_adapt_has_a_recipe_for_it():
    words = render_words("synthetic", 3, 0, 50)
    right = sum(
        word.text.lower() == label.lower()
        for word, label in zip(load().read(words.images), words.labels, strict=True)
    )
    assert right >= 38 and model_file("pretrained").stat().st_size <= 5_000_000
    config = preset("adapt", start_from="pretrained")
    assert config.architecture == preset("hour").architecture == load().model.architecture
    assert (config.start_from, config.warm_steps) == ("pretrained", 0)
    assert (
        preset(start_from="pretrained", image_size="32x200").warm_steps
        and preset(start_from="pretrained") == config
    )
