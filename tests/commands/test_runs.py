"""`strcr runs`, and a run's name wherever a run can be given."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import png
from tiny import TINY, pixels, write_data

import strcr
from strcr.cli import main
from strcr.storage import locked
from strcr.training.run import Run

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def runs(home, tmp_path, monkeypatch):
    """A finished and a stopped run of each earlier format."""
    monkeypatch.chdir(tmp_path)
    for source in STORED.glob("format*/*/"):
        shutil.copytree(source, home / "runs" / f"{source.name}{source.parent.name[-1]}")
    return home / "runs"


def listed(capsys):
    capsys.readouterr()
    assert main(["runs", "--json"]) == 0
    return {Path(entry["folder"]).name: entry for entry in json.loads(capsys.readouterr().out)}


def refusal(capsys, *arguments):
    assert main(["runs", *map(str, arguments)]) == 1
    return capsys.readouterr().err


def test_runs_of_every_format_are_listed_without_pytorch(runs, capsys):
    (runs / "foreign").mkdir()
    (runs / "foreign" / "run.json").write_text("[]")
    (runs / "finished2" / "results.json").write_text("{")
    with locked(runs / "stopped3"):
        entries = listed(capsys)
    states = {name: entry["state"].partition(" at ")[0] for name, entry in entries.items()}
    expected = {f"{state}{number}": state for state in ("finished", "stopped") for number in range(1, 5)}
    assert states == expected | {
        "foreign": "unreadable",
        "finished2": "damaged scores",
        "stopped3": "running",
    }
    assert entries["finished1"]["accuracy"] == Run(runs / "finished1").results.pooled.accuracy.value
    assert entries["finished1"]["bytes"] == sum(
        file.stat().st_size for file in (runs / "finished1").iterdir()
    )
    program = "import sys, strcr.cli; strcr.cli.main(['runs']); assert 'torch' not in sys.modules"
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert lines[0].split() == [
        "run",
        "name",
        "state",
        "method",
        "data",
        "accuracy",
        "time",
        "size",
        "settings",
    ]
    assert len(lines) == len(entries) + 2


def test_a_run_is_listed_by_its_preset_method_and_other_settings(capsys):
    run = strcr.train(strcr.preset("smoke", method="fixmatch", threshold=0.25, tag="a\nb c"))
    entries = listed(capsys)
    entry, (warm,) = entries.pop(run.folder.name), entries.values()
    assert (entry["method"], entry["preset"], warm["preset"]) == ("fixmatch", "smoke", "smoke's warm start")
    assert entry["settings"] == {"threshold": 0.25, "tag": "a\nb c"}
    assert main(["runs"]) == 0
    assert "smoke 'tag=a\\nb c' threshold=0.25\n" in capsys.readouterr().out


def test_a_name_stands_for_its_run_everywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    config = TINY.replace(data=write_data(tmp_path / "plates"))  # the data is named like the run
    run = strcr.train(config)
    Path("word.png").write_bytes(png(pixels(1)[0]))
    assert main(["runs", "name", run.folder.name, "plates"]) == 0
    assert strcr.train(config) == run and run.name == "plates"
    assert strcr.load("plates").read("word.png") == strcr.load(run).read("word.png")
    for command in ("eval --model plates plates", f"compare plates {run.folder.name} plates"):
        assert main(command.split()) == 0
    assert main(["train", "--resume", "plates"]) == 0
    assert capsys.readouterr().out.endswith(f"run: {run.folder}\n")
    child = strcr.train(config.replace(start_from="plates", steps=1))
    assert strcr.train(config.replace(start_from=run.folder, steps=1)) == child

    assert main(["runs", "name", "plates", ""]) == 0
    assert main(["runs", "name", child.folder.name, "next"]) == 0
    with pytest.raises(strcr.StrcrError, match="not a run"):
        strcr.load("plates")


@pytest.mark.parametrize("name", ["mine", "finished3", "ppocr", "start", "../up", "a b", "x.csv", "x" * 61])
def test_a_name_that_could_mean_something_else_is_refused(runs, capsys, name):
    assert main(["runs", "name", "finished1", "mine"]) == 0
    assert name in refusal(capsys, "name", "finished2", name)
    assert Run(runs / "finished2").name == "finished2"


def test_only_whole_idle_runs_are_removed(runs, tmp_path, capsys):
    for folder in ("cache", "foreign"):
        (runs / folder).mkdir()
    (runs / "foreign" / "run.json").write_text('{"format": 1}')
    (runs / "finished2" / "notes.txt").write_text("mine")
    (runs / "link").symlink_to(runs / "finished4")
    child = Run(runs / "stopped4")
    child.write_manifest(
        child.manifest | {"settings": child.manifest["settings"] | {"start_from": "finished3"}}
    )

    def files():
        return {path for path in tmp_path.rglob("*") if path.name != ".lock"}

    before = files()
    reasons = dict.fromkeys(
        ("cache", runs, runs / "cache", "", ".", "absent"), "not the name or folder of a run"
    )
    reasons |= {"foreign": "not written by strcr", "finished2": "notes.txt is not part", "link": "is a link"}
    reasons |= {"stopped1": "is running", "finished3": "stopped4 has not finished"}
    with locked(runs / "stopped1"):
        for target, reason in reasons.items():
            assert reason in refusal(capsys, "remove", "finished1", target)
    assert files() == before

    assert main(["runs", "name", "finished1", "lr0.1"]) == 0
    assert main(["runs", "remove", "lr0.1", "finished1", "finished3", str(runs / "stopped4")]) == 0
    gone = {runs / name for name in ("finished1", "finished3", "stopped4")}
    assert files() == {path for path in before if not gone & {path, path.parent}}


def test_a_name_that_is_also_another_runs_path_removes_neither(runs, tmp_path, capsys):
    shutil.copytree(runs / "finished2", tmp_path / "mine")
    assert main(["runs", "name", "finished1", "mine"]) == 0
    assert "names both" in refusal(capsys, "remove", "mine")
    assert main(["runs", "remove", "./mine"]) == 0
    assert Run(runs / "finished1").finished and not (tmp_path / "mine").exists()


def test_a_run_that_failed_before_training_does_not_hold_its_teacher(runs, tmp_path, capsys):
    config = TINY.replace(data=write_data(tmp_path / "data"), teacher="finished4", threshold=1)
    with pytest.raises(strcr.StrcrError, match="None of the teacher's readings"):
        strcr.train(config, runs / "failed")
    with locked(runs / "failed"):
        assert "failed has not finished" in refusal(capsys, "remove", "finished4")
    assert main(["runs", "remove", "finished4"]) == 0


def test_tensorboard_gets_each_line_once_during_a_resumed_run_or_afterwards(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    config, seen = TINY.replace(data=write_data(tmp_path / "data"), tensorboard=True), []

    def losses(run):
        return {event.step: event.value for event in scalars(run)}

    def scalars(run):
        return events.EventAccumulator(str(run.folder / "tensorboard")).Reload().Scalars("loss")

    def stop_at_the_second(run):
        seen.append(len(scalars(run)))
        if len(seen) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        strcr.train(config, on_log=stop_at_the_second)
    run = strcr.train(config)
    logged = pytest.approx({line["step"]: line["loss"] for line in run.metrics})
    assert (seen, len(scalars(run)), losses(run)) == ([1, 2], config.steps, logged)
    shutil.rmtree(run.folder / "tensorboard")
    assert strcr.train(config.replace(tensorboard=False)) == run
    assert main(["runs", "tensorboard"]) == 0
    assert losses(run) == logged
    assert main(["runs", "remove", run.folder.name]) == 0 and not run.folder.exists()


def test_without_tensorboard_the_extra_is_named(runs, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    assert "[tensorboard] extra" in refusal(capsys, "tensorboard", "finished1")
