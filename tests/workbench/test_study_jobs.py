"""A study as a job array, and at equal seconds."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from made_up import MadeUp, run_cells

from strcr import workbench as wb
from strcr.cli import main
from strcr.config import parse_assignments
from strcr.errors import Stopped, StrcrError
from strcr.presets import PRESETS, preset
from strcr.workbench.studies.jobs import command

AWKWARD = 'it\'s "$HOME" `x` ; a=b \\ é'
TWINS = wb.SUPERVISED | {"consistency": {}}


def as_a_shell_reads(line, tmp_path):
    """The folder, workspace and arguments with which `line` calls strcr."""
    program = tmp_path / "bin" / "strcr"
    program.parent.mkdir(exist_ok=True)
    program.write_text('#!/bin/sh\nprintf "%s\\0" "$PWD" "$STRCR_HOME" "$@"\n')
    program.chmod(0o755)
    environment = {"PATH": f"{program.parent}{os.pathsep}{os.defpath}"}
    printed = subprocess.run(
        ["sh"], input=line.encode(), cwd="/", env=environment, capture_output=True, check=True
    )
    return printed.stdout.decode().split("\0")[:-1]


def test_jobs_train_the_very_runs_that_the_study_then_collects(home, tmp_path, data_folder, monkeypatch):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    data_folder.rename(folder / "my data")
    monkeypatch.chdir(folder)
    notebook = wb.Notebook("study", "smoke", "my data", {"tag": AWKWARD, "warm_steps": 2, "steps": 2})
    arms, jobs = wb.sweep("threshold", 0.25), notebook.folder / "jobs.txt"
    with pytest.raises(StrcrError, match=r"2 of 2 runs have not finished: 'warm start', 'threshold 0.25'"):
        wb.Study(notebook, arms, train="false")
    lines = jobs.read_text(encoding="utf-8").splitlines()
    assert lines == wb.commands(notebook, arms) and not list(home.rglob("run.json"))

    def run(line):
        place, workspace, *arguments = as_a_shell_reads(line, tmp_path)
        assert (Path(place), Path(workspace)) == (folder, home) and main(arguments) == 0

    run(lines[0])
    with pytest.raises(StrcrError, match=r"1 of 2 .*: 'threshold 0.25'\. .* again: 2$"):
        wb.Study(notebook, arms, train=False)
    assert jobs.read_text(encoding="utf-8").splitlines() == lines
    run(lines[1])
    models = {path: path.stat().st_mtime_ns for path in home.glob("runs/*/model.safetensors")}
    assert wb.Study(notebook, arms, train=False).reference.runs[0].config.tag == AWKWARD
    assert {path: path.stat().st_mtime_ns for path in home.glob("runs/*/model.safetensors")} == models


@pytest.mark.parametrize(
    "config",
    [
        *(config for name, config in PRESETS.items() if not config.start_from),
        preset("smoke", charset=" a,'=", stem=[3], learning_rate=1 / 3, pattern=r"\d+ [a,b]"),
        preset("adapt", start_from="pretrained", turn_tall=False),
    ],
)
def test_a_command_gives_back_every_setting(config):
    _, _, name, *assignments = shlex.split(command(config).partition(" strcr ")[2])
    assert preset(name, **parse_assignments(assignments[1:])).settings() == config.settings()


def test_what_one_line_cannot_carry_is_refused():
    with pytest.raises(StrcrError, match="cannot carry code, as in online_augment=abs@"):
        command(preset("smoke", online_augment=abs))
    with pytest.raises(StrcrError, match="line break"):
        command(preset("smoke", tag="a\nb"))


def test_a_stop_of_arms_on_several_gpus_shows_one_line(data_folder, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("strcr.workbench.studies.jobs.gpus", lambda: ["cuda:0", "cuda:1"])
    monkeypatch.setattr("strcr.workbench.studies.jobs.train_side_by_side", stop)
    with pytest.raises(Stopped, match="Any training so far is saved"):
        wb.Study(wb.Notebook("stopped", "smoke", data_folder), wb.SUPERVISED)


def test_arms_of_equal_seconds_are_whole_runs_whose_steps_come_from_stored_times():
    def step_seconds(config):
        return (1 + 2 * config.consistency) * (1 + config.seed * config.consistency)

    notebook = MadeUp(lambda _: 60, step_seconds=step_seconds, steps=100)
    timed = wb.at_equal_seconds(wb.Study(notebook, TWINS))
    assert [arm.config.steps for arm in timed.arms.values()] == [300, 100]
    assert len({arm.seconds for arm in timed.arms.values()}) == 1 and "far" not in wb.times_taken(timed)
    again = wb.at_equal_seconds(wb.Study(notebook, TWINS, [1, 0]))  # seed 1's consistency run was slower
    assert again.reference.runs[1] is timed.reference.runs[0]
    assert "far from equal" in wb.times_taken(again)


def test_train_shows_the_supervised_run_of_equal_time_when_asked(monkeypatch):
    def accuracy(config):
        return 60 + 4 * config.consistency + (config.steps - 100) / 25

    notebook = MadeUp(accuracy, step_seconds=lambda config: 1 + 2 * config.consistency, steps=100)
    run_cells("train", notebook, monkeypatch, equal_time="true")
    table = notebook.saved("benchmarks")
    assert list(table["arm"]) == ["supervised", "consistency", "supervised, equal time"]
    assert list(table["seconds"]) == [110, 310, 310]
    assert notebook.paragraphs("finding")[0].endswith(
        "Contradicted at this scale: consistency beats supervised training of equal time (-4.0 points). "
        "The arms of equal time took 310.0 to 310.0 seconds."
    )


def test_compare_methods_ranks_at_equal_steps_and_at_equal_seconds(monkeypatch):
    def accuracy(config):
        return 60 + 5 * (config.method == "paper") + (config.steps - 100) / 25

    notebook = MadeUp(accuracy, step_seconds=lambda config: 1 + 2 * config.consistency, steps=100)
    run_cells("compare_methods", notebook, monkeypatch)
    first, second = notebook.paragraphs("finding")[0].split(" At equal seconds, ")
    assert first.startswith("At equal steps, “paper's method” is the highest")
    assert second.startswith("“supervised” is the highest, at 68.0%")
    assert list(notebook.saved("equal_seconds_summary")["steps"]) == [300] + [100] * 5
    assert list(notebook._runs.values()).count("warm start") == 1 and len(notebook._runs) == 6 + 1 + 1
    supervised = notebook.figures["time"][0].axes[0].lines[0]
    assert supervised.get_xydata().tolist() == [[110, 60], [310, 68]]


def test_a_command_with_a_start_model_names_the_preset_that_was_asked_for():
    assert command(preset("smoke", start_from="base")).endswith("--preset smoke --set start_from=base")
