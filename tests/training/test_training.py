import json
import math
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from conftest import png, write_lmdb
from PIL import Image
from tiny import CPU, TINY, lively_model, logged, pixels, same, weights, write_data, write_set

from strcr import Run, StrcrError, load, preset, train
from strcr.data import batches
from strcr.data.batches import Batch
from strcr.data.folder import Data
from strcr.evaluation.scoring import Outcome, Results
from strcr.hardware import Hardware
from strcr.training import validation
from strcr.training.feed import feed, open_pools
from strcr.training.learner import Learner
from strcr.training.optimizers import build_optimizers, learning_rate
from strcr.training.ranks import Ranks


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data")


@pytest.fixture
def config(data):
    return TINY.replace(data=data, steps=2)


@pytest.fixture
def steps_taken(monkeypatch):
    """For each step of training, its learner. The probe of the code, on crops of 32 x 32, is not counted."""
    taken, step = [], Learner.step

    def counted(learner, *arguments):
        taken.extend([learner] * (learner.config.image_size == TINY.image_size))
        return step(learner, *arguments)

    monkeypatch.setattr(Learner, "step", counted)
    return taken


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def batch_for(model):
    labels = ["ab", "c", "bca", "a b"] * 3
    return Batch(pixels(12), np.full(12, 3, np.float32), model.charset.encode(labels), Counter())


def two_steps(config):
    learner = Learner(config, Hardware.choose("cpu", config.precision), lively_model())
    batch = batch_for(learner.online)
    terms = [learner.step(step, batch, batch if config.consistency else None) for step in range(2)]
    return terms, dict(learner.online.named_parameters())


@pytest.fixture(scope="module")
def baseline():
    terms, trained = two_steps(TINY)
    assert terms[0]["consistency"] > 0 and terms[0]["alignment"] > 0
    assert same(trained, two_steps(TINY)[1])
    return trained


VARIANTS = [
    ("consistency", False),
    ("consistency_loss", "ce"),
    ("consistency_loss", "mse"),
    ("consistency_weight", 0),
    ("level", "sequence"),
    ("projection", False),
    ("joint_batch", True),
    ("threshold", 1),
    ("temperature", 1),
    ("ema_decay", 0),
    ("alignment_weight", 0),
    ("alignment_form", "scatter"),
    ("alignment_labeled_threshold", 1),
    ("alignment_unlabeled_threshold", 1),
    ("labeled_augment", "none"),
    ("labeled_augment", "weak"),
    ("target_augment", "none"),
    ("target_augment", "strong"),
    ("online_augment", "none"),
    ("online_augment", "weak"),
    ("optimizer", "adadelta"),
    ("optimizer", "muon"),
    ("schedule", "constant"),
    ("weight_decay", 0.5),
    ("clip_norm", 1e-6),
    ("rectifier_rate", 0),
    ("output_rate", 3),
    ("ctc_weight", 0),
    ("precision", "bf16"),
    ("seed", 1),
]


@pytest.mark.parametrize(("name", "value"), VARIANTS)
def test_variant_trains_and_changes_the_weights(baseline, name, value):
    terms, trained = two_steps(TINY.replace(**{name: value}))
    assert all(math.isfinite(term) for line in terms for term in line.values())
    assert not same(trained, dict(lively_model().named_parameters()))
    assert not same(trained, baseline)


@pytest.mark.parametrize(
    "settings",
    [
        {"rectifier_width": 0, "ctc_head": False, "stem": "4,4", "stem_stride": 1, "lstm_layers": 2},
        {"rectifier_stride": 4, "rectifier_start": "paper", "initialisation": "kaiming", "hidden": 6},
    ],
)
def test_other_architectures_train_and_load(config, settings):
    config = config.replace(**settings)
    assert load(train(config)).model.architecture == config.architecture


def test_a_model_learns_to_read_the_crops_it_trains_on():
    config = TINY.replace(
        consistency=False,
        labeled_augment="none",
        steps=60,
        schedule="constant",
        initialisation="kaiming",
        learning_rate=0.02,
        rectifier_width=0,
    )
    learner, labels = Learner(config, CPU), ["ab", "c", "bca", "a b"]
    batch = Batch(pixels(4), np.ones(4, np.float32), learner.online.charset.encode(labels), Counter())
    for step in range(config.steps):
        learner.step(step, batch, None)
    reading = learner.online(torch.from_numpy(pixels(4)).permute(0, 3, 1, 2))
    assert learner.online.charset.decode(reading.tokens.tolist()) == labels


@pytest.mark.parametrize("steps", [10, 37, 1000])
def test_paper_rate_matches_one_cycle_lr(steps):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1e-3, steps, pct_start=0.3, div_factor=20, final_div_factor=1000
    )
    config = preset("paper", steps=steps)
    for step in range(steps):
        assert learning_rate(config, step) == pytest.approx(schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()


@pytest.mark.parametrize("name", ["adamw", "adadelta", "muon"])
def test_every_weight_is_optimised_exactly_once(name):
    model = lively_model()
    optimizers = build_optimizers(model, TINY.replace(optimizer=name), False)
    held = [id(weight) for one in optimizers for group in one.param_groups for weight in group["params"]]
    assert sorted(held) == sorted(map(id, model.parameters()))


def test_twins_start_alike_and_see_the_same_labeled_views(config):
    def labeled_inputs(config):
        stream, learner = (
            feed(config, open_pools(config, Data(config)), 0, CPU, Ranks()),
            Learner(config, CPU),
        )
        for step in range(5):
            batches = next(stream)
            sources, texts = learner.inputs(step, batches["labeled"], batches.get("unlabeled"))
            tokens, labeled = texts["labeled"], sources["labeled"]
            yield dict(enumerate([tokens, labeled.images, *labeled.draws]))

    seen, seen_by_twin = list(labeled_inputs(config)), labeled_inputs(config.supervised_twin())
    assert all(same(*pair) for pair in zip(seen, seen_by_twin, strict=True)) and not same(*seen[:2])
    ours, twin = train(config.replace(steps=5)), train(config.replace(steps=5).supervised_twin())
    assert ours.metrics[0]["supervised"] == pytest.approx(twin.metrics[0]["supervised"])
    assert [line["learning_rate"] for line in ours.metrics] == [
        line["learning_rate"] for line in twin.metrics
    ]


def test_run_folder_holds_settings_versions_log_results_and_model(config):
    run = Run(train(config).folder)
    assert {"model.safetensors", "metrics.jsonl"} <= contents(run.folder).keys()
    assert "checkpoint.pt" not in contents(run.folder)
    assert run.config == config and not run.simulated
    assert run.manifest["versions"]["torch"].partition("+")[0] == torch.__version__.partition("+")[0]
    assert [line["step"] for line in run.metrics] == [1, 2]
    words = load(run, "cpu", "fp32").read(map(Image.fromarray, pixels(5, seed=4)))
    assert [(crop.text, crop.confidence) for crop in run.results.outcomes] == [word[:2] for word in words]


def test_run_without_data_says_that_it_is_simulated():
    run = train(preset("smoke", device="cpu", warm_steps=0, steps=1, rendered_words=20, simulated_words=20))
    assert run.simulated and json.loads((run.folder / "results.json").read_text())["simulated"]
    assert "simulated" in str(run.results)


def test_finished_run_is_reused_even_when_the_data_moves(config, data, steps_taken):
    run = train(config)
    before = contents(run.folder)
    again = train(config.replace(data=data.rename(data.with_name("moved")), checkpoint_seconds=1))
    assert again.folder == run.folder and len(steps_taken) == 2 and contents(run.folder) == before


def test_twins_and_variants_share_one_warm_start(config, steps_taken):
    config = config.replace(warm_steps=3, steps=1, learning_rate=1e-12)
    runs = [train(config), train(config.supervised_twin()), train(config.replace(threshold=0.9))]
    warm = train(config.warm_start())
    assert len(steps_taken) == 3 + 3 and len({run.folder for run in [*runs, warm]}) == 4
    for run in runs:
        torch.testing.assert_close(*(weights(one)["decoder.classifier.weight"] for one in (run, warm)))


@pytest.mark.parametrize("role", ["labeled", "unlabeled", "validation"])
def test_changed_training_data_gets_a_new_run(config, data, role):
    before = train(config)
    write_set(data / role, 8, seed=99)
    assert train(config).folder != before.folder


def test_changed_test_data_is_scored_again_without_training(config, data, steps_taken):
    before = train(config)
    write_set(data / "test" / "signs", 7, seed=98)
    write_set(data / "test" / "more", 2, seed=99)
    after = train(config)
    assert after.folder == before.folder and len(steps_taken) == 2
    assert {score.name: score.n for score in Run(after.folder).results.sets} == {"more": 2, "signs": 7}
    assert before.results.pooled.n == 5


def test_a_different_run_is_never_overwritten(config, data, tmp_path):
    run = train(config, tmp_path / "out")
    before = contents(run.folder)
    with pytest.raises(StrcrError, match=r"different run.*seed=0"):
        train(config.replace(seed=1), run.folder)
    write_set(data / "labeled", 8, seed=99)
    with pytest.raises(StrcrError, match=r"different run.*other data"):
        train(config, run.folder)
    assert contents(run.folder) == before


@pytest.mark.parametrize("out", ["", "notes.txt"])
def test_foreign_folder_or_file_is_left_alone(config, tmp_path, out):
    (folder := tmp_path / "mine").mkdir()
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(StrcrError, match="not a run"):
        train(config, folder / out)
    assert contents(folder) == {"notes.txt": b"mine"}


def test_another_tools_run_is_left_alone(config, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    for name in ("run.json", "results.json"):
        (folder / name).write_text("{}")
    with pytest.raises(StrcrError, match="not written by strcr"):
        train(config, folder)
    assert contents(folder) == {"run.json": b"{}", "results.json": b"{}"}


def snapshots_of(config, steps_taken):
    """A run, and its online weights after each step."""
    snapshots = []

    def note(_):
        snapshots.append({name: value.clone() for name, value in steps_taken[-1].online.state_dict().items()})

    return train(config, on_log=note), snapshots


def test_online_model_with_the_best_validation_score_is_kept(config, steps_taken, monkeypatch):
    def scripted(*_):
        right = [1, 3, 2][len(steps_taken) - 1]
        return Results(
            "36", [Outcome("validation", n, "a", "a", 1, float(n < right), None) for n in range(4)]
        )

    monkeypatch.setattr(validation, "evaluate", scripted)
    run, snapshots = snapshots_of(config.replace(steps=3, validations=3), steps_taken)
    assert (run.summary["chosen_step"], run.summary["validation_accuracy"]) == (2, 75)
    assert same(weights(run), snapshots[1]) and not same(weights(run), snapshots[2])


def test_without_validation_the_last_model_is_kept(config, data, steps_taken):
    shutil.rmtree(data / "validation")
    run, snapshots = snapshots_of(config.replace(steps=3, validations=3), steps_taken)
    assert run.summary["chosen_step"] == 3 and same(weights(run), snapshots[2])
    assert not any("validation_accuracy" in line for line in run.metrics)


def test_streamed_run_equals_cached_run(config, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "ordered_map", lambda work, items, parallel: (work(item) for item in items))
    cached, streamed = train(config, tmp_path / "a"), train(config.replace(cache_crops=0), tmp_path / "b")
    assert same(weights(cached), weights(streamed)) and logged(cached) == logged(streamed)


def test_summary_counts_the_crops_used_and_skipped(config, data, caplog):
    write_lmdb(data / "labeled" / "more", [b"junk", png(pixels(1)[0])], ["ab", "abcabcabc"])
    summary = train(config.replace(unlabeled_share=0.5)).summary
    assert summary["crops"] == {"labeled": 14, "unlabeled": 5}
    assert summary["skipped"]["labeled"] == {"corrupt image": 1, "label longer than max_length": 1}
    assert "corrupt image" in caplog.text
