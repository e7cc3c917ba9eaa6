"""Scores belong to one model and one test set, and damage to what a run stores is never passed over."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from tiny import TINY, crops, lively_model, logged, same, weights, write_data, write_set

from strcr import Run, StrcrError, load, train
from strcr.cli import main
from strcr.convert.loading import load_model
from strcr.model import file as model_file
from strcr.model.file import save_model
from strcr.model.trba import TRBA

STORED = Path(__file__).parents[1] / "stored"
INK = TINY.replace(normalisation="ink", rectifier_start="ink")


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "data")


@pytest.fixture
def config(data):
    return TINY.replace(data=data, steps=4, checkpoint_seconds=0)


@pytest.fixture
def run(config, tmp_path):
    return train(config, tmp_path / "run")


def stopped(config, folder):
    def stop(run):
        if run.metrics[-1]["step"] == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, folder, stop)
    return Run(folder)


def zero(path, start, count):
    content = bytearray(path.read_bytes())
    first = int(start * len(content))
    content[first : first + count] = bytes(len(content[first : first + count]))
    path.write_bytes(content)


def test_a_folder_trained_again_has_the_new_models_results(config, run):
    before = run.results
    (run.folder / "model.safetensors").unlink()
    again = train(config.replace(seed=7), run.folder)
    assert again.results == train(config.replace(seed=7)).results != before


def test_a_model_put_in_a_runs_folder_does_not_get_its_scores(config, run):
    save_model(lively_model(), run.folder / "model.safetensors")
    with pytest.raises(StrcrError, match="its model was replaced"):
        _ = Run(run.folder).results
    assert train(config, run.folder).results != run.results


def test_another_network_in_a_runs_folder_is_not_rewritten(config, run):
    save_model(TRBA(TINY.replace(charset="xyz").architecture), path := run.folder / "model.safetensors")
    before = path.read_bytes()
    with pytest.raises(StrcrError, match="another run's model"):
        train(config, run.folder)
    assert path.read_bytes() == before


def test_without_its_test_set_a_run_shows_no_score(run, data, capsys):
    shutil.rmtree(data / "test")
    assert main(["train", "--resume", str(run.folder)]) == 0
    assert "no test set" in capsys.readouterr().out and not Run(run.folder).tested_on


def test_a_corrected_label_in_a_large_test_set_is_scored(config, data, monkeypatch):
    monkeypatch.setattr("strcr.data.lmdb_set.SAMPLED_FROM", 0)
    monkeypatch.setattr("strcr.data.lmdb_set.SAMPLED_RECORDS", 2)
    train(config)
    shutil.rmtree(data / "test")
    write_set(data / "test" / "signs", 5, 4, labels=["aba", "abb", "ccc", "aba", "abb"])
    assert train(config).results.outcomes[2].label == "ccc"


@pytest.mark.parametrize("name", ["readings.jsonl", "results.json"])
@pytest.mark.parametrize("keep", [lambda text: text[:70], lambda text: text[: text.index("\n") + 1]])
def test_damaged_scores_are_named_and_then_taken_again(config, run, name, keep):
    (run.folder / name).write_text(keep((run.folder / name).read_text()))
    with pytest.raises(StrcrError, match=f"{name} is .*damaged"):
        _ = Run(run.folder).results
    assert train(config, run.folder).results == run.results


@pytest.mark.parametrize(("start", "count"), [(0.8, 10**6), (0.6, 4)])
def test_a_damaged_model_is_refused(config, run, start, count):
    zero(run.folder / "model.safetensors", start, count)
    with pytest.raises(StrcrError, match=r"model\.safetensors is damaged"):
        load(run)
    with pytest.raises(StrcrError, match="delete it to train this run again"):
        train(config, run.folder)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_zeroed_model_of_a_format_without_a_checksum_is_refused(version, tmp_path):
    path = Path(shutil.copy(STORED / f"format{version}/finished/model.safetensors", tmp_path))
    zero(path, 0.8, 10**6)
    with pytest.raises(StrcrError, match="is damaged"):
        load(path)


@pytest.mark.parametrize("name", ["model.safetensors", "metrics.jsonl", "summary.json"])
def test_a_damaged_run_is_not_copied_for_another_way_of_reading(config, name):
    turning = train(config)
    before = {key: weight.clone() for key, weight in weights(turning).items()}
    zero(turning.folder / name, 0.8, 10**6)
    upright = train(config.replace(turn_tall=False))
    assert same(weights(upright), before) and upright.metrics and upright.summary


def test_an_empty_model_is_not_a_finished_run(config, run):
    (run.folder / "model.safetensors").write_bytes(b"")
    with pytest.raises(StrcrError, match=r"damaged.*delete it"):
        train(config, run.folder)


@pytest.mark.parametrize("start", [0.3, 0.5, 0.7])
def test_a_checkpoint_with_zeroed_bytes_is_refused(config, tmp_path, start):
    zero(stopped(config, tmp_path / "run").folder / "checkpoint.pt", start, 4096)
    with pytest.raises(StrcrError, match=r"checkpoint\.pt is damaged"):
        train(config, tmp_path / "run")


def test_a_run_resumes_without_its_log_and_names_what_is_lost(config, run, tmp_path, caplog):
    (stopped(config, tmp_path / "broken").folder / "metrics.jsonl").unlink()
    resumed = train(config, tmp_path / "broken")
    assert same(weights(resumed), weights(run)) and logged(resumed) == logged(run)[2:]
    assert "gap before step 3" in caplog.text
    (run.folder / "metrics.jsonl").unlink()
    with pytest.raises(StrcrError, match="curves are lost"):
        _ = train(config, run.folder).metrics


def test_a_lost_summary_is_named(run):
    (run.folder / "summary.json").unlink()
    with pytest.raises(StrcrError, match="chosen step and counts are lost"):
        _ = run.summary


@torch.no_grad()
def test_a_stored_model_keeps_its_constants_when_the_code_changes_them(tmp_path, monkeypatch):
    save_model(lively_model(INK), tmp_path / "model")
    paths = [tmp_path / "model", STORED / "format3/finished"]
    before = [load_model(path).encode(crops(4)) for path in paths]
    monkeypatch.setattr(TRBA, "CONSTANTS", TRBA.CONSTANTS | {"band_deviations": 1.5})
    assert all(
        torch.equal(load_model(path).encode(crops(4)), old) for path, old in zip(paths, before, strict=True)
    )
    edited = TRBA(INK.architecture).eval()
    edited.load_state_dict(lively_model(INK).state_dict())
    assert not torch.equal(edited.encode(crops(4)), before[0])


@pytest.mark.parametrize("stored", ["format3", "format4"])
@torch.no_grad()
def test_a_released_model_computes_what_it_did(stored):
    """Catches any other edit that would change stored models. The numbers are from the code that saved it."""
    logits = load_model(STORED / stored / "finished")(crops(2)).logits[:, 1, :4]
    expected = json.loads((STORED / stored / "logits.json").read_text())
    torch.testing.assert_close(logits, torch.tensor(expected), atol=2e-6, rtol=0)


def test_a_run_resumes_after_an_upgrade_replaces_the_shipped_model(data, tmp_path, monkeypatch):
    save_model(lively_model(), tmp_path / "pretrained.safetensors")
    monkeypatch.setattr(model_file, "__file__", str(tmp_path / "file.py"))
    config = TINY.replace(data=data, steps=4, checkpoint_seconds=0, start_from="pretrained")
    unbroken, broken = train(config), stopped(config, tmp_path / "run")
    save_model(TRBA(TINY.replace(hidden=8).architecture), tmp_path / "pretrained.safetensors")
    assert main(["train", "--resume", str(broken.folder)]) == 0
    assert same(weights(broken), weights(unbroken))
