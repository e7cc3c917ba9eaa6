import json
import shutil

import pytest
from tiny import TINY, lively_model, pixels, write_data, write_set

from strcr import Recognizer, StrcrError, load, train
from strcr.cli import main
from strcr.evaluation.verdict import Verdict
from strcr.model.file import save_model
from strcr.training import verdict as module
from strcr.training.verdict import START_READINGS, judge


@pytest.fixture
def config(tmp_path):
    """The start model reads its test set as well as it can."""
    save_model(lively_model(), start := tmp_path / "start")
    data = write_data(tmp_path / "data")
    shutil.rmtree(data / "test")
    labels = [word.text.strip() or "a" for word in load(start).read(pixels(12))]
    write_set(data / "test" / "signs", 12, 0, labels=labels)
    return TINY.replace(data=data, start_from=start)


def test_the_start_is_the_true_one_and_is_read_once(config, tmp_path, monkeypatch, capsys):
    run = train(config.replace(warm_steps=2))
    main(["eval", "--model", config.start_from, config.data, "--json"])
    alone, first = json.loads(capsys.readouterr().out), judge(run)
    assert first.before.results.pooled.accuracy.value == alone["pooled"]["accuracy"] > 0
    assert first.after.results == run.results

    (run.folder / START_READINGS).write_text("{")
    assert str(judge(run)) == str(first)
    monkeypatch.setattr(module, "evaluate", None)
    assert main(["train", "--resume", str(run.folder)]) == 0
    assert str(first) in capsys.readouterr().out


def test_a_changed_or_lost_start_is_not_compared(config, tmp_path):
    run = train(config)
    other = lively_model()
    next(other.parameters()).data.add_(1)
    save_model(other, tmp_path / "start")
    assert "has changed since training" in str(judge(run))
    (tmp_path / "start").unlink()
    assert "start model is gone" in str(judge(run))


def test_a_kept_start_and_a_missing_test_set_are_told(config, tmp_path):
    shutil.rmtree(tmp_path / "data" / "validation")
    (tmp_path / "data" / "test" / "signs").rename(tmp_path / "data" / "validation")
    (tmp_path / "data" / "test").rmdir()
    kept, unknown = judge(train(config.replace(learning_rate=0.5))).findings()
    assert "start model was kept" in kept and "labelling widget" in unknown


def test_the_start_is_also_scored_with_the_runs_hints(config, tmp_path, monkeypatch):
    run, plain_load, given = train(config), Recognizer.load, []

    def load_with_hints(*arguments, **hints):
        given.append(hints)
        if hints.get("charset") == "ж":
            raise StrcrError("It knows none of them.")
        return plain_load(*arguments)

    monkeypatch.setattr(Recognizer, "load", load_with_hints)
    (lexicon := tmp_path / "words.txt").write_text("ab\n")
    hints = {"charset": "ab", "pattern": "a.", "lexicon": str(lexicon)}
    assert judge(run, config.replace(**hints)).sides[1].name == "the start model with hints"
    judge(run, config.replace(**hints))
    lexicon.write_text("aa\n")
    judge(run, config.replace(**hints))
    assert given == [{}, hints] * 2
    foreign = judge(run, config.replace(charset="ж"))
    assert isinstance(foreign, Verdict) and len(foreign.sides) == 2 and "knows none" in str(foreign)
